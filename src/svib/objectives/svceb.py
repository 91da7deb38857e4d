"""VCEB, less the prediction's entropy."""

from svib.objectives.base import Objective
from svib.objectives.vceb import ramped

OBJECTIVE = Objective(
    "SVCEB",
    knobs=("rho", "lambda"),
    marginal="class",
    weights=lambda knobs, *when: ramped(knobs, *when)._replace(entropy=knobs["lambda"]),
    colour="#CC79A7",
    marker="v",
)
