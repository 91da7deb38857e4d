"""Cross-entropy against labels that are mixed with the uniform distribution."""

from svib.objectives.base import Objective, TermWeights

OBJECTIVE = Objective(
    "Label smoothing",
    knobs=("smoothing",),
    weights=lambda knobs, epoch, epochs: TermWeights(smoothing=knobs["smoothing"]),
    below={"smoothing": 1},
    colour="#56B4E9",
    marker="*",
)
