"""A task's `grid` section."""

import math
import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from itertools import product
from typing import Annotated, Any, Self

from pydantic import (
    ConfigDict,
    Field,
    ModelWrapValidatorHandler,
    PrivateAttr,
    ValidationInfo,
    model_validator,
)

from svib.core.paths import PRETRAINED
from svib.core.plugins import Plugin
from svib.core.section import (
    DISTINCT,
    LISTED,
    BadKey,
    NonNegative,
    Section,
    Seed,
    or_plugin,
    plugins,
    refuse_unknown,
)
from svib.objectives import OBJECTIVES
from svib.objectives.base import HeadSpec, Objective

MOST_HEADS, MOST_SEEDS = 10_000, 200
# The names of objectives and knobs become parts of file names, and columns.
WORD = re.compile(r"[a-z][a-z0-9_]*")
TAKEN = re.compile(
    r"head|objective|seeds?|setting|failed|selected|qualified|collapsed|epoch|look"
    r"|(entropy_given|xz|zy|information)_.*"
    r"|.*_(n|clean|guessing|accuracy|retained|success|distance|queries|likelihood|error)"
)

Values = Annotated[tuple[NonNegative, ...], LISTED, DISTINCT]


class GridConfig(Section):
    """`seeds`, and for each objective the values of each of its knobs."""

    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, dict[str, Values]] = Field(init=False)

    seeds: Annotated[tuple[Seed, ...], LISTED, DISTINCT]
    _objectives: dict[str, Objective] = PrivateAttr(default_factory=dict)

    @classmethod
    def known_keys(cls, info: ValidationInfo) -> list[str]:
        return ["seeds", *(name for name in OBJECTIVES.modules if name != "mle"), *plugins(info)]

    @model_validator(mode="wrap")
    @classmethod
    def _complete(
        cls, given: Any, handler: ModelWrapValidatorHandler[Self], info: ValidationInfo
    ) -> Self:
        if not isinstance(given, dict):
            return handler(given)
        if "mle" in given:
            raise BadKey("mle", "has no settings and is always trained; remove this key")
        for name in given:
            if name not in (known := cls.known_keys(info)):
                raise BadKey(str(name), f"unknown key; {or_plugin(name, known)}")
        # In an order that the order of keys in the file does not affect.
        objectives = {
            name: _objective(name, given[name], plugins(info))
            for name in (*OBJECTIVES.modules, *sorted(plugins(info)))
            if isinstance(given.get(name), dict)
        }
        grid = handler(
            given | {n: {k: given[n][k] for k in o.knobs} for n, o in objectives.items()}
        )
        grid._objectives = {"mle": OBJECTIVES.find("mle", {}), **objectives}
        grid._check_values()
        grid._check_size()
        return grid

    def _check_values(self) -> None:
        if not self.__pydantic_extra__:
            raise ValueError("is empty; add an objective, such as vib: {beta: [0.01]}")
        for name, knobs in self.__pydantic_extra__.items():
            for knob, limit in self._objectives[name].below.items():
                if max(knobs[knob]) >= limit:
                    raise BadKey(f"{name}.{knob}", f"should be less than {limit}")

    def _check_size(self) -> None:
        if len(self.seeds) > MOST_SEEDS:
            raise BadKey("seeds", f"lists more than the limit of {MOST_SEEDS}; list fewer")
        settings = sum(math.prod(map(len, k.values())) for k in self.__pydantic_extra__.values())
        if (heads := (settings + 1) * len(self.seeds)) > MOST_HEADS:
            raise ValueError(
                f"makes {heads:,} heads, over the limit of {MOST_HEADS:,}; list fewer values"
            )

    @property
    def objectives(self) -> list[str]:
        return list(self._objectives)

    def heads(self) -> list[HeadSpec]:
        grid = self.__pydantic_extra__
        return [
            HeadSpec(name, dict(zip(objective.knobs, values, strict=True)), seed, objective)
            for name, objective in self._objectives.items()
            for values in product(*(sorted(grid[name][knob]) for knob in objective.knobs))
            for seed in sorted(self.seeds)
        ]


def _objective(name: str, given: dict[Any, Any], plugins: Mapping[str, Any]) -> Objective:
    if name in plugins and name in (*OBJECTIVES.modules, PRETRAINED):
        raise BadKey(name, "is built in, and a plugin too; rename the plugin")
    found = OBJECTIVES.find(name, plugins)
    if isinstance(found, Objective):
        refuse_unknown(given, found.knobs, prefix=f"{name}.")
        for knob in (knob for knob in found.knobs if knob not in given):
            raise BadKey(f"{name}.{knob}", "is missing; list at least one value")
        read = defaultdict[str, float](lambda: 0.5)
        for epoch in range(10):
            found.weights(read, epoch, 10)
        for knob in (knob for knob in found.knobs if knob not in read and not found.loss):
            raise BadKey(f"{name}.{knob}", "sets no term; read it in the objective's weights")
    else:  # A function, of which the params say the rest.
        if (marginal := given.get("marginal")) not in (None, "standard", "class"):
            raise BadKey(f"{name}.marginal", f"should be standard or class, not {marginal!r}")
        knobs = tuple(sorted(map(str, given.keys() - {"marginal"})))
        found = Objective(name, knobs, marginal, loss=found)
    for key, word in {name: name, **{f"{name}.{knob}": knob for knob in found.knobs}}.items():
        if not WORD.fullmatch(word):
            raise BadKey(key, "should hold only small letters, digits and _; rename it")
        if key != name and TAKEN.fullmatch(word):
            raise BadKey(key, "clashes with a column of the results; rename it")
    return replace(found, plugin=file if isinstance(file := plugins.get(name), Plugin) else None)
