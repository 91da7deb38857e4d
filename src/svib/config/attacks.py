"""The keys of each kind of attack."""

from collections.abc import Callable
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import Field

from svib.config.section import (
    DISTINCT,
    LISTED,
    TYPED,
    BadKey,
    Count,
    CountOrAll,
    NonNegative,
    Positive,
    Precision,
    Section,
    Seed,
    number,
)

ClassIndex = Annotated[int, Field(ge=0)]
Options = dict[str, Annotated[Any, TYPED]]
Norm = Literal["linf", "l2"]
Access = Literal["one_step", "iterative", "black_box"]
# The package behind each kind that comes from a library.
LIBRARIES = {
    "autoattack": "pyautoattack",
    "torchattacks": "torchattacks",
    "textattack": "textattack",
}


class AttackConfig(Section):
    inputs: ClassVar[tuple[str, ...]]

    kind: str
    examples: CountOrAll
    heads: Literal["all", "selected"]
    precision: Precision = "float32"
    # Of a pair of texts, what is changed.
    side: Literal["first", "second", "both"] = "second"
    # Of distances between features: their own, or each column's standard deviation.
    unit: Literal["own", "std"] = "own"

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

    def check_inputs(self, inputs: str, key: str) -> None:
        if inputs not in self.inputs:
            raise BadKey(key, f"attacks {self.inputs[0]}, but the data is {inputs}; remove it")


class ImageAttackConfig(AttackConfig):
    inputs: ClassVar[tuple[str, ...]] = ("image",)

    keep: Annotated[int, Field(ge=0)] = 4


class EpsilonsConfig(ImageAttackConfig):
    """An attack that runs once for each radius."""

    epsilon: Annotated[tuple[NonNegative, ...], LISTED, DISTINCT]

    def variants(self, name: str) -> list[str]:
        return [f"{name}_{number(epsilon)}" for epsilon in self.epsilon]

    def only(self, *variants: int) -> Self:
        return self.model_copy(update={"epsilon": tuple(self.epsilon[v] for v in variants)})


class BallConfig(EpsilonsConfig):
    norm: Norm = "linf"

    def check_inputs(self, inputs: str, key: str) -> None:
        super().check_inputs(inputs, key)
        if inputs == "image" and self.norm == "linf" and max(self.epsilon) > 1:
            raise BadKey(f"{key}.epsilon", "should be at most 1, as pixels are; write 8/255 for 8")


class FgsPaperConfig(EpsilonsConfig):
    kind: Literal["fgs_paper"] = "fgs_paper"

    @property
    def access(self) -> Access:
        return "one_step"

    @property
    def from_paper(self) -> bool:
        return True

    @property
    def transfers(self) -> bool:
        return False


class FgsConfig(BallConfig):
    inputs = ("image", "features")

    kind: Literal["fgs"] = "fgs"

    @property
    def access(self) -> Access:
        return "one_step"

    @property
    def from_paper(self) -> bool:
        return self.norm == "linf"


class PgdConfig(BallConfig):
    inputs = ("image", "features")

    kind: Literal["pgd"] = "pgd"
    steps: Count = 40
    restarts: Annotated[int, Field(ge=0)] = 0
    seed: Seed = 0

    @property
    def access(self) -> Access:
        return "iterative" if self.steps > 1 else "one_step"


class AutoAttackConfig(BallConfig):
    kind: Literal["autoattack"] = "autoattack"
    seed: Seed = 0


class CwConfig(ImageAttackConfig):
    kind: Literal["cw"] = "cw"
    target: ClassIndex
    searches: Count = 10
    steps: Count = 1000
    lr: Positive = 0.005
    initial_c: Positive | None = None
    confidence: NonNegative = 0.0

    @property
    def from_paper(self) -> bool:
        return True

    def target_class(self) -> int | None:
        return self.target


class WordSearchConfig(AttackConfig):
    inputs = ("text",)

    score: Literal["probability", "margin"] = "probability"

    @property
    def from_paper(self) -> bool:
        return self.score == "probability"


class DeepWordBugConfig(WordSearchConfig):
    kind: Literal["deepwordbug"] = "deepwordbug"
    max_edits: Count = 30
    seed: Seed = 0


class PwwsConfig(WordSearchConfig):
    kind: Literal["pwws"] = "pwws"


class LibraryConfig(AttackConfig):
    name: str
    options: Options = Field(default_factory=dict)
    seed: Seed = 0


class TorchattacksConfig(LibraryConfig, ImageAttackConfig):
    kind: Literal["torchattacks"] = "torchattacks"
    target: ClassIndex | None = None

    @property
    def access(self) -> Access:
        if self.name in ("Square", "SPSA", "OnePixel", "Pixle", "GN", "VANILA"):
            return "black_box"
        return "one_step" if self.name in ("FGSM", "FFGSM") else "iterative"

    def target_class(self) -> int | None:
        return self.target


class TextAttackConfig(LibraryConfig):
    inputs = ("text",)

    kind: Literal["textattack"] = "textattack"
    query_budget: Count | None = None


class OwnAttackConfig(EpsilonsConfig):
    """`function` is the user's, which `kind` named."""

    kind: Literal["own"] = "own"
    function: Callable[..., Any] = Field(exclude=True)
    norm: Literal["linf", "l2", "l1", "edits"] = "linf"
    search: Access = "iterative"
    options: Options = Field(default_factory=dict)
    seed: Seed = 0

    @property
    def access(self) -> Access:
        return self.search

    def check_inputs(self, inputs: str, key: str) -> None:
        if (inputs == "text") != (self.norm == "edits"):
            norms = "edits" if inputs == "text" else "linf, l2 or l1"
            raise BadKey(f"{key}.norm", f"should be {norms}, since the data is {inputs}")
