"""Checkpoints of an attack: the findings so far, and the state of the batch under way."""

from collections.abc import Callable, Sequence
from itertools import product

import numpy as np

from svib.arrays import Arrays, prefixed, section
from svib.attacks.sheet import Sheet
from svib.store.checkpoints import Checkpoints


def cell_name(variant: int, head: str) -> str:
    """What `Checkpoints` knows one result by."""
    return f"{variant} {head}"


class Journal:
    """Fills `sheet` with what a stopped run had found."""

    def __init__(self, checkpoints: Checkpoints, sheet: Sheet, heads: Sequence[str]) -> None:
        self._checkpoints, self._sheet = checkpoints, sheet
        cells = product(range(len(sheet.proposed())), enumerate(heads))
        self._cells = {cell_name(variant, name): (variant, h) for variant, (h, name) in cells}
        # An attack's state speaks of heads by their place, so it suits the same heads only.
        self._panel = " ".join(checkpoints.keys.get(name, "") for name in self._cells)
        self.held: Arrays = {}
        for name, cell in self._cells.items():
            if saved := checkpoints.load(name):
                sheet.restore(*cell, saved)
                if "panel" in saved and saved["panel"][0] == self._panel:
                    self.held = section("attack", saved)

    def tick(self, state: Callable[[], Arrays] = dict) -> None:
        """Save the findings and `state()`, if it is time."""
        if self._checkpoints.due():
            extra = prefixed("attack", state()) | {"panel": np.array([self._panel], object)}
            for name, cell in self._cells.items():
                self._checkpoints.save(name, self._sheet.result(*cell) | extra)
                extra = {}
