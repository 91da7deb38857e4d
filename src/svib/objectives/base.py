"""What every objective declares: its knobs, its terms and its look in figures."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from svib.core.plugins import Plugin
from svib.core.section import number


class TermWeights(NamedTuple):
    """Of the terms of the one loss, in the order of `Coefficients`."""

    rate: float = 0.0
    entropy: float = 0.0
    smoothing: float = 0.0


type Knobs = Mapping[str, float]


@dataclass(frozen=True)
class Objective:
    """`weights(knobs, epoch, epochs)` sets the one loss. `loss(step, **knobs)` replaces it.

    A marginal makes the head a bottleneck: it samples its latent and pays for the rate. A knob in
    `below` has that upper limit. `implied` knobs are where a sweep draws it among its relatives.
    """

    label: str
    knobs: tuple[str, ...] = ()
    marginal: Literal["standard", "class"] | None = None
    weights: Callable[[Knobs, int, int], TermWeights] = lambda knobs, epoch, epochs: TermWeights()
    loss: Callable[..., Any] | None = None
    below: Knobs = field(default_factory=dict)
    implied: Knobs = field(default_factory=dict)
    colour: str | None = None
    marker: str | None = None
    plugin: Plugin | None = None


@dataclass(frozen=True)
class HeadSpec:
    """A setting and a seed: all that tells one head of a task from another."""

    objective: str
    knobs: dict[str, float]
    seed: int
    definition: Objective

    @property
    def setting(self) -> str:
        return "-".join([self.objective, *(k + number(v) for k, v in self.knobs.items())])

    @property
    def name(self) -> str:
        return f"{self.setting}-seed{self.seed}"

    @property
    def marginal(self) -> str | None:
        return self.definition.marginal

    def weights(self, epoch: int, epochs: int) -> TermWeights:
        return self.definition.weights(self.knobs, epoch, epochs)
