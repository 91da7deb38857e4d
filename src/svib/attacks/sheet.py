"""The evaluator's findings, filled in as proposals arrive in any order."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from svib.arrays import Arrays
from svib.attacks.base import Budget

NUMBERS = ("distance", "queries", "words_changed", "clean_gradient")
OBJECTS = ("text", "pixels", "features")

Result = Arrays
"""One variant of an attack on one head. It has the variant's `norm` and `budget`, and a value for
each example in `clean_prediction`, `prediction`, `NUMBERS` and `OBJECTS`. `features` are those of
the proposals, for a head whose proposals are transferred."""


class Sheet:
    """A cell for each variant, head and example. It holds the clean prediction until written."""

    def __init__(self, budgets: Sequence[Budget], clean_prediction: NDArray[Any]) -> None:
        self._budgets = budgets
        shape = (len(budgets), *clean_prediction.shape)
        clean = np.broadcast_to(clean_prediction, shape)
        self._columns: Arrays = {
            "clean_prediction": clean.copy(),
            "prediction": clean.copy(),
            **{name: np.full(shape, np.nan) for name in NUMBERS},
            **{name: np.full(shape, None) for name in OBJECTS},
        }

    def write(self, variant: int, heads: Any, rows: Any, **values: Any) -> None:
        for name, value in values.items():
            self._columns[name][variant, heads, rows] = value

    def clean_prediction(self) -> NDArray[Any]:
        return np.asarray(self._columns["clean_prediction"][0])

    def proposed(self) -> NDArray[np.bool_]:
        return np.asarray(pd.notna(self._columns["distance"]))

    def lacks(self, variant: int, heads: Any, rows: Any) -> NDArray[np.bool_]:
        return np.asarray(np.isnan(self._columns["distance"][variant, heads, rows]))

    def result(self, variant: int, head: int) -> Result:
        budget = self._budgets[variant]
        threat = {"norm": np.array([budget.norm], object), "budget": np.array(float(budget.limit))}
        return threat | {name: cells[variant, head] for name, cells in self._columns.items()}

    def restore(self, variant: int, head: int, result: Result) -> None:
        self.write(variant, head, slice(None), **{name: result[name] for name in self._columns})
