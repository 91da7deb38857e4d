"""A task's `attacks` and `select` sections."""

from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from svib.config.section import (
    DISTINCT,
    LISTED,
    BadKey,
    Count,
    CountOrAll,
    NonNegative,
    Positive,
    Precision,
    Section,
    Seed,
    choices,
    number,
)

ClassIndex = Annotated[int, Field(ge=0)]
Norm = Literal["linf", "l2"]
Access = Literal["one_step", "iterative", "black_box"]


class AttackConfig(Section):
    inputs: ClassVar[str]

    kind: str
    examples: CountOrAll
    heads: Literal["all", "selected"]
    precision: Precision = "float32"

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


class ImageAttackConfig(AttackConfig):
    inputs = "image"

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

    @model_validator(mode="after")
    def _pixel_units(self) -> Self:
        if self.norm == "linf" and max(self.epsilon) > 1:
            raise BadKey("epsilon", "should be at most 1, as pixels are; 8/255 is 0.0314")
        return self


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
    kind: Literal["fgs"] = "fgs"

    @property
    def access(self) -> Access:
        return "one_step"

    @property
    def from_paper(self) -> bool:
        return self.norm == "linf"


class PgdConfig(BallConfig):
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
    inputs = "text"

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
    options: dict[str, Any] = Field(default_factory=dict)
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
    inputs = "text"

    kind: Literal["textattack"] = "textattack"
    query_budget: Count | None = None


AnyAttack = (
    FgsConfig
    | FgsPaperConfig
    | PgdConfig
    | AutoAttackConfig
    | CwConfig
    | TorchattacksConfig
    | DeepWordBugConfig
    | PwwsConfig
    | TextAttackConfig
)
KINDS = [config.model_fields["kind"].default for config in AnyAttack.__args__]


def _with_kinds(attacks: Any) -> Any:
    """An attack without a `kind` is of the kind that its key names."""
    if not isinstance(attacks, dict):
        return attacks
    if not attacks:
        raise ValueError("is empty; add at least one attack")
    filled = {}
    for name, given in attacks.items():
        if not isinstance(given, dict):
            raise BadKey(name, "should be a mapping, such as {examples: 100, heads: all}")
        filled[name] = {"kind": name, **given}
        if (kind := filled[name]["kind"]) not in KINDS:
            key = f"{name}.kind" if "kind" in given else name
            raise BadKey(key, f"no attack is of the kind {kind}; {choices(kind, KINDS)}")
    return filled


Attacks = Annotated[
    dict[str, Annotated[AnyAttack, Field(discriminator="kind")]], BeforeValidator(_with_kinds)
]


def variants(attacks: Attacks) -> list[str]:
    return [variant for name, attack in attacks.items() for variant in attack.variants(name)]


class SelectConfig(Section):
    rule: str = "first_attack"

    def attack(self, attacks: Attacks) -> str | None:
        """The attack variant whose validation accuracy decides; None for clean accuracy."""
        if self.rule == "accuracy":
            return None
        return variants(attacks)[0] if self.rule == "first_attack" else self.rule
