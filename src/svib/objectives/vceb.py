"""The variational conditional entropy bottleneck (Fischer 2020)."""

import math

from svib.objectives.base import Knobs, Objective, TermWeights


def ramped(knobs: Knobs, epoch: int, epochs: int) -> TermWeights:
    """The ramp starts at exp(-100), which is zero at float32's precision."""
    ramp = epochs // 3.5
    return TermWeights(rate=math.exp(-knobs["rho"]) * (min(1.0, epoch / ramp) if ramp else 1.0))


OBJECTIVE = Objective(
    "VCEB",
    knobs=("rho",),
    marginal="class",
    weights=ramped,
    colour="#009E73",
    marker="^",
)
