"""The variational information bottleneck (Alemi et al. 2017)."""

from svib.objectives.base import Objective, TermWeights

OBJECTIVE = Objective(
    "VIB",
    knobs=("beta",),
    marginal="standard",
    weights=lambda knobs, epoch, epochs: TermWeights(rate=knobs["beta"]),
    implied={"lambda": 0},
    colour="#0072B2",
    marker="o",
)
