"""What every attack declares: its keys in `params.yaml`, its threat model, search and cost."""

from svib.core.lazy import __lazy_modules__

from collections.abc import Iterator
from typing import Annotated, Any, ClassVar, Literal, NamedTuple, Self

from pydantic import Field, PrivateAttr

from svib.attacks.budgets import Budget, norm_ball
from svib.attacks.proposals import Assignment, Proposal
from svib.core.plugins import Plugin
from svib.core.section import (
    DISTINCT,
    LISTED,
    TYPED,
    BadKey,
    CountOrAll,
    NonNegative,
    Precision,
    Section,
    Seed,
    number,
)
from svib.data.examples import Examples
from svib.models.classifier import Classifiers

ClassIndex = Annotated[int, Field(ge=0)]
Options = dict[str, Annotated[Any, TYPED]]
Access = Literal["one_step", "iterative", "black_box", "distance"]
# Of a search that does not say how long it is.
ASSUMED_QUERIES, ASSUMED_STEPS = 1000, 10


class Passes(NamedTuple):
    """Through the backbone, for one head, variant and example, if the attack does not stop early.
    A `gradient` is both ways. `shared` forward passes serve all the heads of an example."""

    forward: float = 0
    gradient: float = 0
    backward: float = 0
    shared: float = 0


class Attack(Section):
    """Its fields are its keys. `check` reads them without torch, so import that lazily."""

    inputs: ClassVar[tuple[str, ...]] = ("image", "features")
    # The package that does the search, whose version then enters the keys of its results.
    library: ClassVar[str | None] = None
    # Examples in an entry of the store, if not the usual number for the inputs.
    chunk_size: ClassVar[int | None] = None
    may_change_both: ClassVar[bool] = False

    examples: CountOrAll
    heads: Literal["all", "selected"]
    precision: Precision = "float32"
    # Of a pair of texts, what is changed.
    side: Literal["first", "second", "both"] = "second"
    # Of distances between features: as they are stored, or each column's standard deviation.
    unit: Literal["own", "std"] = "own"
    _plugin: Plugin | None = PrivateAttr(None)

    @property
    def plugin(self) -> Plugin | None:
        """The file that defines it, unless it is built in."""
        return self._plugin

    @property
    def access(self) -> Access:
        """`iterative` attacks are the ones that the others are checked against."""
        return "iterative"

    @property
    def from_paper(self) -> bool:
        return False

    @property
    def transfers(self) -> bool:
        """Whether what it finds for the `mle` heads is tried on the others."""
        return self.target_class() is None

    def variants(self, name: str) -> list[str]:
        """The names under which this attack's results are recorded."""
        return [name]

    def only(self, *variants: int) -> Self:
        """This attack, cut down to some of its variants."""
        return self

    def target_class(self) -> int | None:
        return None

    def budgets(self) -> list[Budget]:
        """One for each variant."""
        raise NotImplementedError

    def propose(self, classifiers: Classifiers, work: Assignment[Any]) -> Iterator[Proposal[Any]]:
        """One input for each variant and each pair of `work.todo`."""
        raise NotImplementedError

    def changeable(self, classifiers: Classifiers, texts: Any) -> list[bool] | None:
        """Whether it has anything to try on each input. None stands for all of them."""
        return None

    def passes(self, backbone: Any, sample: Examples) -> Passes:
        """For `svib plan`."""
        if self.access == "black_box" or sample.is_text:
            return Passes(forward=ASSUMED_QUERIES)
        return Passes(gradient=1 if self.access == "one_step" else ASSUMED_STEPS)

    def check_inputs(self, inputs: str, key: str) -> None:
        if inputs not in self.inputs:
            raise BadKey(key, f"attacks {self.inputs[0]}, but the data is {inputs}; remove it")

    def check_setup(self) -> None:
        """What takes too long for every reading of the params."""
        if self.library:
            self.budgets()


class ImageAttack(Attack):
    """On images or features. It stores the adversarial inputs of its first `keep` examples."""

    keep: Annotated[int, Field(ge=0)] = 4


class EpsilonAttack(ImageAttack):
    """It runs once for each radius."""

    epsilon: Annotated[tuple[NonNegative, ...], LISTED, DISTINCT]

    def variants(self, name: str) -> list[str]:
        return [f"{name}_{number(epsilon)}" for epsilon in self.epsilon]

    def only(self, *variants: int) -> Self:
        return self.model_copy(update={"epsilon": tuple(self.epsilon[v] for v in variants)})


class BallAttack(EpsilonAttack):
    norm: Literal["linf", "l2"] = "linf"

    def budgets(self) -> list[Budget]:
        return [norm_ball(self.norm, epsilon) for epsilon in self.epsilon]

    def check_inputs(self, inputs: str, key: str) -> None:
        super().check_inputs(inputs, key)
        if inputs == "image" and self.norm == "linf" and max(self.epsilon) > 1:
            raise BadKey(f"{key}.epsilon", "should be at most 1, as pixels are; write 8/255 for 8")


class LibraryAttack(Attack):
    """One of a library's many, by `name`."""

    name: str
    options: Options = Field(default_factory=dict)
    seed: Seed = 0
