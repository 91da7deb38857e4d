"""What passes between an attack and the evaluator."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from torch import Tensor

from svib.core.arrays import Arrays
from svib.core.progress import Advance
from svib.data.pairs import in_place_of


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
