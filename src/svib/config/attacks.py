"""A task's `attacks` and `select` sections."""

import re
from collections.abc import Callable
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import BeforeValidator, Field, ValidationInfo

from svib.config.section import (
    DISTINCT,
    LISTED,
    NAME,
    NAME_RULE,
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
    plugins,
)

ClassIndex = Annotated[int, Field(ge=0)]
Norm = Literal["linf", "l2"]
Access = Literal["one_step", "iterative", "black_box"]
RESERVED = re.compile(r"(test|val|worst)(_.*)?|.*_transfer|accuracy|first_attack|shifted")


class AttackConfig(Section):
    inputs: ClassVar[tuple[str, ...]]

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
            raise BadKey(f"{key}.epsilon", "should be at most 1, as pixels are; 8/255 is 0.0314")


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
    inputs = ("text",)

    kind: Literal["textattack"] = "textattack"
    query_budget: Count | None = None


class OwnAttackConfig(EpsilonsConfig):
    """`function` is the user's, which `kind` named."""

    kind: Literal["own"] = "own"
    function: Callable[..., Any] = Field(exclude=True)
    norm: Literal["linf", "l2", "l1", "edits"] = "linf"
    search: Access = "iterative"
    options: dict[str, Any] = Field(default_factory=dict)
    seed: Seed = 0

    @property
    def access(self) -> Access:
        return self.search

    def check_inputs(self, inputs: str, key: str) -> None:
        if (inputs == "text") != (self.norm == "edits"):
            norms = "edits" if inputs == "text" else "linf, l2 or l1"
            raise BadKey(f"{key}.norm", f"should be {norms}, since the data is {inputs}")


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


def _with_kinds(attacks: Any, info: ValidationInfo) -> Any:
    """An attack without a `kind` is of the kind that its key names."""
    if not isinstance(attacks, dict):
        return attacks
    if not attacks:
        raise ValueError("is empty; add at least one attack")
    filled, own = {}, plugins(info, "attack")
    for name, given in attacks.items():
        if not isinstance(given, dict):
            raise BadKey(name, "should be a mapping, such as {examples: 100, heads: all}")
        filled[name] = {"kind": name, **given}
        kind, key = str(filled[name]["kind"]), f"{name}.kind" if "kind" in given else name
        if kind in own and kind in KINDS:
            raise BadKey(key, f"{kind} is built in, and a plugin too; rename the plugin")
        if kind in own:
            filled[name] |= {"kind": "own", "function": own[kind]}
        elif kind not in KINDS:
            raise BadKey(key, f"no attack is of the kind {kind}; {choices(kind, [*KINDS, *own])}")
    return filled


Attacks = Annotated[
    dict[str, Annotated[AnyAttack | OwnAttackConfig, Field(discriminator="kind")]],
    BeforeValidator(_with_kinds),
]


def variants(attacks: Attacks) -> list[str]:
    return [variant for name, attack in attacks.items() for variant in attack.variants(name)]


def check_attacks(attacks: Attacks, inputs: str, classes: int | None) -> None:
    """Against the data. `classes` is None until that has been read."""
    names = variants(attacks)
    for name, attack in attacks.items():
        key = f"attacks.{name}"
        if not NAME.fullmatch(name):
            raise BadKey(key, NAME_RULE)
        if any(RESERVED.fullmatch(v) or names.count(v) > 1 for v in attack.variants(name)):
            raise BadKey(key, "clashes with another result's name; rename it")
        attack.check_inputs(inputs, key)
        if classes and (attack.target_class() or 0) >= classes:
            raise BadKey(f"{key}.target", f"should be a class from 0 to {classes - 1}")


class SelectConfig(Section):
    rule: str = "first_attack"

    def attack(self, attacks: Attacks) -> str | None:
        """The attack variant whose validation accuracy decides; None for clean accuracy."""
        if self.rule == "accuracy":
            return None
        return variants(attacks)[0] if self.rule == "first_attack" else self.rule
