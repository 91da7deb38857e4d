"""SVIB's entropy term without a bottleneck (Pereyra et al. 2017)."""

from svib.objectives.base import Objective, TermWeights

OBJECTIVE = Objective(
    "Confidence penalty",
    knobs=("lambda",),
    weights=lambda knobs, epoch, epochs: TermWeights(entropy=knobs["lambda"]),
    colour="#E69F00",
    marker="P",
)
