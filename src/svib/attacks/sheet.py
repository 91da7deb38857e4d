"""The evaluator's findings, filled in as proposals arrive in any order."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from svib.attacks.base import Budget
from svib.data.examples import Examples

NUMBERS = ("distance", "queries", "words_changed", "clean_gradient")
OBJECTS = ("text", "source", "pixels")


class Sheet:
    """A cell for each variant, head and example. It holds the clean prediction until written."""

    def __init__(
        self,
        variants: int,
        heads: Sequence[str],
        examples: Examples,
        clean_prediction: NDArray[Any],
    ) -> None:
        self._heads, self._examples = heads, examples
        self._shape = (variants, *clean_prediction.shape)
        clean = np.broadcast_to(clean_prediction, self._shape)
        self._columns: dict[str, NDArray[Any]] = {
            "clean_prediction": clean,
            "prediction": clean.copy(),
            **{name: np.full(self._shape, np.nan) for name in NUMBERS},
            **{name: np.full(self._shape, None) for name in OBJECTS},
        }

    def write(self, variant: int, heads: Any, rows: Any, **values: Any) -> None:
        for name, value in values.items():
            self._columns[name][variant, heads, rows] = value

    def write_new_errors(
        self, variant: int, row: int, predictions: NDArray[Any], **values: Any
    ) -> None:
        """Of each head's `predictions`, write those that are its first error on this example."""
        label = self._examples.labels[row]
        standing = self._columns["prediction"][variant, :, row] == label
        heads = np.flatnonzero(standing & (predictions != label))
        self.write(variant, heads, row, prediction=predictions[heads], **values)

    def proposed(self) -> NDArray[np.bool_]:
        return np.asarray(pd.notna(self._columns["distance"]))

    def table(self, variants: Sequence[str], budgets: Sequence[Budget]) -> pd.DataFrame:
        variant, head, row = np.indices(self._shape).reshape(3, -1)
        keys = {
            "attack": np.array(variants)[variant],
            "norm": np.array([budget.norm for budget in budgets])[variant],
            "budget": np.array([budget.limit for budget in budgets], float)[variant],
            "head": np.array(self._heads)[head],
            "example": self._examples.ids[row],
            "label": self._examples.labels[row],
        }
        table = pd.DataFrame(keys | {name: cells.ravel() for name, cells in self._columns.items()})
        return table.astype({"queries": "Int64", "text": "string", "source": "string"})
