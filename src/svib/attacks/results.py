"""The evaluator's findings, filled in as proposals arrive in any order, and their checkpoints."""

from collections.abc import Callable, Sequence
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from svib.attacks.budgets import Budget
from svib.core.arrays import Arrays, prefixed, section
from svib.store.checkpoints import Checkpoints

NUMBERS = ("distance", "queries", "words_changed", "clean_gradient")
OBJECTS = ("text", "pixels", "features")

Result = Arrays
"""One variant of an attack on one head. It has the variant's `norm` and `budget`, and a value for
each example in `clean_prediction`, `prediction`, `NUMBERS` and `OBJECTS`. `features` are those of
the proposals, for a head whose proposals are transferred."""


class ResultGrid:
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


def cell_name(variant: int, head: str) -> str:
    """What `Checkpoints` knows one result by."""
    return f"{variant} {head}"


class AttackCheckpoint:
    """Fills `grid` with what a stopped run had found."""

    def __init__(self, checkpoints: Checkpoints, grid: ResultGrid, heads: Sequence[str]) -> None:
        self._checkpoints, self._grid = checkpoints, grid
        cells = product(range(len(grid.proposed())), enumerate(heads))
        self._cells = {cell_name(variant, name): (variant, h) for variant, (h, name) in cells}
        # An attack's state speaks of heads by their place, so it suits the same heads only.
        self._heads = " ".join(checkpoints.keys.get(name, "") for name in self._cells)
        self.held: Arrays = {}
        for name, cell in self._cells.items():
            if saved := checkpoints.load(name):
                grid.restore(*cell, saved)
                if "heads" in saved and saved["heads"][0] == self._heads:
                    self.held = section("attack", saved)

    def tick(self, state: Callable[[], Arrays] = dict) -> None:
        """Save the findings and `state()`, if it is time."""
        if self._checkpoints.due():
            extra = prefixed("attack", state()) | {"heads": np.array([self._heads], object)}
            for name, cell in self._cells.items():
                self._checkpoints.save(name, self._grid.result(*cell) | extra)
                extra = {}
