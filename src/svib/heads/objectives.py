"""The objectives, as rows of coefficients for the one loss."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

from svib.config.section import number
from svib.errors import UserError

# Those that the one loss reads.
KNOBS = ("beta", "lambda", "rho", "smoothing")


@dataclass(frozen=True)
class Objective:
    """A marginal makes the head a bottleneck: it samples its latent and pays for the rate.

    The user's own has a `loss`, which takes a `Step` and the knobs, in place of the one loss.
    """

    label: str
    knobs: tuple[str, ...] = ()
    marginal: Literal["standard", "class"] | None = None
    loss: Callable[..., Any] | None = None

    def __post_init__(self) -> None:
        # `rho` and `beta` both set the rate's weight, and `rho` comes first.
        read = set(KNOBS) - {"beta"} if "rho" in self.knobs else set(KNOBS)
        if not self.loss and (unread := [knob for knob in self.knobs if knob not in read]):
            raise UserError(
                f"no term of the loss reads the knob {unread[0]} of the objective {self.label}; "
                "add one in heads/loss.py and list the knob in KNOBS, or write a plugin"
            )


OBJECTIVES = {
    "mle": Objective("MLE"),
    "vib": Objective("VIB", ("beta",), "standard"),
    "vceb": Objective("VCEB", ("rho",), "class"),
    "svib": Objective("SVIB", ("beta", "lambda"), "standard"),
    "svceb": Objective("SVCEB", ("rho", "lambda"), "class"),
    "confidence_penalty": Objective("Confidence penalty", ("lambda",)),
    "label_smoothing": Objective("Label smoothing", ("smoothing",)),
}


def objective_label(objective: str) -> str:
    return OBJECTIVES[objective].label if objective in OBJECTIVES else objective


@dataclass(frozen=True)
class HeadSpec:
    """A setting and a seed: all that tells one head of a task from another."""

    objective: str
    knobs: dict[str, float]
    seed: int
    own: Objective | None = None

    @property
    def setting(self) -> str:
        return "-".join([self.objective, *(k + number(v) for k, v in self.knobs.items())])

    @property
    def name(self) -> str:
        return f"{self.setting}-seed{self.seed}"

    @property
    def marginal(self) -> str | None:
        return (self.own or OBJECTIVES[self.objective]).marginal

    def rate_weight(self, epoch: int, epochs: int) -> float:
        if "rho" not in self.knobs:
            return self.knobs.get("beta", 0.0)
        # VCEB's ramp. It starts at exp(-100), which is zero at float32's precision.
        ramp = epochs // 3.5
        return math.exp(-self.knobs["rho"]) * (min(1.0, epoch / ramp) if ramp else 1.0)
