"""The objectives, as rows of coefficients for the one loss."""

import math
from dataclasses import dataclass
from typing import Literal

from svib.config.section import number

KNOBS = ("beta", "lambda", "rho", "smoothing")


@dataclass(frozen=True)
class Objective:
    """A marginal makes the head a bottleneck: it samples its latent and pays for the rate."""

    label: str
    knobs: tuple[str, ...] = ()
    marginal: Literal["standard", "class"] | None = None


OBJECTIVES = {
    "mle": Objective("MLE"),
    "vib": Objective("VIB", ("beta",), "standard"),
    "vceb": Objective("VCEB", ("rho",), "class"),
    "svib": Objective("SVIB", ("beta", "lambda"), "standard"),
    "svceb": Objective("SVCEB", ("rho", "lambda"), "class"),
    "confidence_penalty": Objective("Confidence penalty", ("lambda",)),
    "label_smoothing": Objective("Label smoothing", ("smoothing",)),
}


@dataclass(frozen=True)
class HeadSpec:
    """A setting and a seed: all that tells one head of a task from another."""

    objective: str
    knobs: dict[str, float]
    seed: int

    @property
    def setting(self) -> str:
        return "-".join([self.objective, *(k + number(v) for k, v in self.knobs.items())])

    @property
    def name(self) -> str:
        return f"{self.setting}-seed{self.seed}"

    @property
    def marginal(self) -> str | None:
        return OBJECTIVES[self.objective].marginal

    def rate_weight(self, epoch: int, epochs: int) -> float:
        if "rho" not in self.knobs:
            return self.knobs.get("beta", 0.0)
        # VCEB's ramp. It starts at exp(-100), which is zero at float32's precision.
        ramp = epochs // 3.5
        return math.exp(-self.knobs["rho"]) * (min(1.0, epoch / ramp) if ramp else 1.0)
