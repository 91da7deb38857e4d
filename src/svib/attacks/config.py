"""A task's `attacks` and `select` sections."""

import re
from typing import Annotated, Any

from pydantic import BeforeValidator, PlainValidator, ValidationInfo

from svib.attacks import ATTACKS
from svib.attacks.base import Attack
from svib.attacks.function import FunctionAttack
from svib.core.plugins import Plugin
from svib.core.section import NAME, NAME_RULE, BadKey, Section, or_plugin, plugins

RESERVED = re.compile(r"(test|val|worst)(_.*)?|.*_transfer|accuracy|first_attack|shifted|balanced")


def _of_their_kinds(attacks: Any, info: ValidationInfo) -> Any:
    """An attack without a `kind` is of the kind that its key names."""
    if not isinstance(attacks, dict):
        return attacks
    if not attacks:
        raise ValueError("is empty; add at least one attack")
    for name, keys in attacks.items():
        if not isinstance(keys, dict):
            raise BadKey(name, "should be a mapping, such as {examples: 100, heads: all}")
        kind, known = str(keys.get("kind", name)), [*ATTACKS.modules, *plugins(info)]
        if kind not in known:
            key = f"{name}.kind" if "kind" in keys else name
            raise BadKey(key, f"no attack is of the kind {kind}; {or_plugin(kind, known)}")
    return {name: {"kind": name, **keys} for name, keys in attacks.items()}


def _attack(given: dict[str, Any], info: ValidationInfo) -> Attack:
    keys = dict(given)
    found = ATTACKS.find(kind := keys.pop("kind"), plugins(info))
    if not isinstance(found, type):
        found, keys["function"] = FunctionAttack, found
    attack: Attack = found.model_validate(keys)
    attack._plugin = plugin if isinstance(plugin := plugins(info).get(kind), Plugin) else None
    return attack


Attacks = Annotated[
    dict[str, Annotated[Attack, PlainValidator(_attack)]], BeforeValidator(_of_their_kinds)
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
        if attack.side == "both" and not attack.may_change_both:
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
