"""A task's `attacks` and `select` sections."""

import re
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, ValidationInfo

from svib.config.attacks import (
    AutoAttackConfig,
    CwConfig,
    DeepWordBugConfig,
    FgsConfig,
    FgsPaperConfig,
    OwnAttackConfig,
    PgdConfig,
    PwwsConfig,
    TextAttackConfig,
    TorchattacksConfig,
    WordSearchConfig,
)
from svib.config.section import (
    NAME,
    NAME_RULE,
    BadKey,
    Section,
    or_plugin,
    plugins,
)

RESERVED = re.compile(r"(test|val|worst)(_.*)?|.*_transfer|accuracy|first_attack|shifted|balanced")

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
            raise BadKey(key, f"no attack is of the kind {kind}; {or_plugin(kind, [*KINDS, *own])}")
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
        for shared, of in (("side", "text"), ("unit", "features")):
            if inputs != of and shared in attack.model_fields_set:
                raise BadKey(f"{key}.{shared}", f"does not apply to {inputs}; remove it")
            if getattr(attack, shared) != (first := getattr(next(iter(attacks.values())), shared)):
                raise BadKey(f"{key}.{shared}", f"should be {first}, as in the task's first attack")
        if attack.side == "both" and not isinstance(attack, WordSearchConfig):
            raise BadKey(f"{key}.side", "may be both for deepwordbug and pwws alone; choose one")
        if classes and (attack.target_class() or 0) >= classes:
            raise BadKey(f"{key}.target", f"should be a class from 0 to {classes - 1}")


class SelectConfig(Section):
    rule: str = "first_attack"

    def attack(self, attacks: Attacks) -> str | None:
        """The attack variant whose validation accuracy decides; None for clean accuracy."""
        if self.rule == "accuracy":
            return None
        return variants(attacks)[0] if self.rule == "first_attack" else self.rule
