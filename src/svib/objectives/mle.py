"""Maximum likelihood: the cross-entropy alone."""

from svib.objectives.base import Objective

OBJECTIVE = Objective("MLE", colour="#000000", marker="s")
