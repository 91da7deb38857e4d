"""A task's `attacks` and `select` sections."""

from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import BeforeValidator, Field

from svib.config.section import (
    DISTINCT,
    LISTED,
    BadKey,
    Count,
    NonNegative,
    Positive,
    Section,
    Seed,
    choices,
    number,
)

ClassIndex = Annotated[int, Field(ge=0)]


class AttackConfig(Section):
    inputs: ClassVar[str]

    kind: str
    examples: Count
    heads: Literal["all", "selected"]

    def variants(self, name: str) -> list[str]:
        """The names under which this attack's results are recorded."""
        return [name]

    def only(self, variant: int) -> Self:
        """This attack, cut down to one of its variants."""
        return self

    def target_class(self) -> int | None:
        return None


class FgsConfig(AttackConfig):
    inputs = "image"

    kind: Literal["fgs"] = "fgs"
    epsilon: Annotated[tuple[Annotated[float, Field(ge=0, le=1)], ...], LISTED, DISTINCT]

    def variants(self, name: str) -> list[str]:
        return [f"{name}_{number(epsilon)}" for epsilon in self.epsilon]

    def only(self, variant: int) -> Self:
        return self.model_copy(update={"epsilon": (self.epsilon[variant],)})


class CwConfig(AttackConfig):
    inputs = "image"

    kind: Literal["cw"] = "cw"
    target: ClassIndex
    searches: Count = 10
    steps: Count = 1000
    lr: Positive = 0.005
    initial_c: Positive | None = None
    confidence: NonNegative = 0.0

    def target_class(self) -> int | None:
        return self.target


class DeepWordBugConfig(AttackConfig):
    inputs = "text"

    kind: Literal["deepwordbug"] = "deepwordbug"
    max_edits: Count = 30
    seed: Seed = 0


class PwwsConfig(AttackConfig):
    inputs = "text"

    kind: Literal["pwws"] = "pwws"


class LibraryConfig(AttackConfig):
    name: str
    options: dict[str, Any] = Field(default_factory=dict)
    seed: Seed = 0


class TorchattacksConfig(LibraryConfig):
    inputs = "image"

    kind: Literal["torchattacks"] = "torchattacks"
    target: ClassIndex | None = None

    def target_class(self) -> int | None:
        return self.target


class TextAttackConfig(LibraryConfig):
    inputs = "text"

    kind: Literal["textattack"] = "textattack"
    query_budget: Count | None = None


AnyAttack = (
    FgsConfig | CwConfig | DeepWordBugConfig | PwwsConfig | TorchattacksConfig | TextAttackConfig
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
