"""What passes between an attack and the evaluator."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from torch import Tensor

from svib.arrays import Arrays
from svib.classifier import Panel
from svib.data.pairs import in_place_of
from svib.progress import Advance


@dataclass(frozen=True)
class Assignment[Raw: (Tensor, list[str])]:
    """Clean examples, and in `todo` [heads, examples] which of them to attack on which head.

    An attack calls `advance` with the number of those pairs that it has dealt with. It should
    not stop at its first success on the heads marked in `sources`, whose examples are transferred.

    An attack that takes long over one batch calls `tick` often, with a function that gives its
    state. `held` is such a state from a run that was stopped, or empty.

    Of `pairs` of texts, `inputs` has the `side` that may be changed, and so have the proposals.
    """

    inputs: Raw
    labels: Tensor
    todo: Tensor
    sources: Tensor
    advance: Advance
    held: Arrays = field(default_factory=dict)
    tick: Callable[[Callable[[], Arrays]], None] = lambda state: None
    pairs: Sequence[str] = ()
    side: str = "second"

    def whole(self, row: int, texts: Sequence[str]) -> list[str]:
        """What the model reads, with each of `texts` in the place of `inputs[row]`."""
        return [*map(in_place_of(self.pairs[row], self.side), texts)] if self.pairs else [*texts]


@dataclass(frozen=True)
class Proposal[Raw: (Tensor, list[str])]:
    """`inputs[i]` is meant to fool head `heads[i]` in place of example `rows[i]`.

    `clean_gradient` is the largest entry of the loss's gradient at each clean input.
    """

    heads: Tensor
    rows: Tensor
    inputs: Raw
    variant: int = 0
    queries: list[int] | None = None
    clean_gradient: Tensor | None = None


@dataclass(frozen=True)
class Budget:
    """`distance` measures a batch of proposals against the clean inputs, one number each. It
    is infinite for a proposal that no limit would allow. Attacks whose budgets have one `norm`
    and one `limit` share a threat model."""

    norm: str
    distance: Callable[[Any, Any], Tensor]
    limit: float = math.inf


class Attack(Protocol):
    """An attack's module. One on texts may also have `changeable(config, panel, texts)`, which says
    of each whether the attack has anything to try on it."""

    def budgets(self, config: Any) -> list[Budget]:
        """One for each variant of the attack."""

    def propose(self, config: Any, panel: Panel, work: Assignment[Any]) -> Iterator[Proposal[Any]]:
        """One input for each variant and each pair of `work.todo`."""
