"""The supervised information bottleneck: VIB, less the prediction's entropy."""

from svib.objectives.base import Objective, TermWeights

OBJECTIVE = Objective(
    "SVIB",
    knobs=("beta", "lambda"),
    marginal="standard",
    weights=lambda knobs, epoch, epochs: TermWeights(knobs["beta"], knobs["lambda"]),
    colour="#D55E00",
    marker="D",
)
