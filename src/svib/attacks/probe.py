"""The attack with all but no budget, which the masking checks read."""

from typing import Any

import numpy as np

from svib.config.attacks import AttackConfig, DeepWordBugConfig, PgdConfig
from svib.data.examples import Examples

# Or fewer, if no attack of the task takes as many.
EXAMPLES = 20


def unbounded_attack(
    split: Examples, count: int = EXAMPLES, like: AttackConfig | None = None
) -> AttackConfig:
    """In the unit of `like`. It changes both texts of a pair, since one may decide alone."""
    shared: Any = {"examples": count, "heads": "selected", "unit": like.unit if like else "own"}
    if split.is_text:
        return DeepWordBugConfig(max_edits=10**6, score="margin", side="both", **shared)
    # Far enough to reach any other example.
    span = float(np.ptp(split.values)) if split.inputs == "features" else 1.0
    if shared["unit"] == "std":
        deviation = split.values.std(0, np.float64)
        span = float(np.max(np.ptp(split.values, axis=0) / np.where(deviation, deviation, 1)))
    return PgdConfig(epsilon=(span,), steps=20, keep=0, **shared)
