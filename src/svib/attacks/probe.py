"""The attack with all but no budget, which the masking checks read."""

from typing import Any

import numpy as np

from svib.attacks.base import Attack
from svib.attacks.image.pgd import Pgd
from svib.attacks.text.deepwordbug import DeepWordBug
from svib.data.examples import Examples

# Or fewer, if no attack of the task takes as many.
PROBE_SIZE = 20


def unbounded_attack(
    split: Examples, count: int = PROBE_SIZE, like: Attack | None = None
) -> Attack:
    """In the unit of `like`. It changes both texts of a pair, since one may decide alone."""
    shared: Any = {"examples": count, "heads": "selected", "unit": like.unit if like else "own"}
    if split.is_text:
        return DeepWordBug(max_edits=10**6, score="margin", side="both", **shared)
    # Far enough to reach any other example.
    span = float(np.ptp(split.values)) if split.inputs == "features" else 1.0
    if shared["unit"] == "std":
        deviation = split.values.std(0, np.float64)
        span = float(np.max(np.ptp(split.values, axis=0) / np.where(deviation, deviation, 1)))
    return Pgd(epsilon=(span,), steps=20, keep=0, **shared)
