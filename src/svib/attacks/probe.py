"""The attack with all but no budget, which the masking checks read."""

import numpy as np

from svib.config.attacks import AttackConfig, DeepWordBugConfig, PgdConfig
from svib.data.examples import Examples

# Or fewer, if no attack of the task takes as many.
EXAMPLES = 20


def unbounded_attack(split: Examples, count: int = EXAMPLES) -> AttackConfig:
    if split.is_text:
        return DeepWordBugConfig(max_edits=10**6, score="margin", examples=count, heads="selected")
    # Far enough to reach any other example.
    span = float(np.ptp(split.values)) if split.inputs == "features" else 1.0
    return PgdConfig(epsilon=(span,), steps=20, keep=0, examples=count, heads="selected")
