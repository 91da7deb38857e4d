"""A task's `grid` section."""

import math
import re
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

from svib.config.section import (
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
from svib.heads.objectives import OBJECTIVES, HeadSpec, Objective
from svib.layout import PRETRAINED

MOST_HEADS, MOST_SEEDS = 10_000, 200
# The names of the user's objectives and knobs become parts of file names, and columns.
WORD = re.compile(r"[a-z][a-z0-9_]*")
TAKEN = re.compile(
    r"head|objective|seeds?|setting|failed|selected|qualified|collapsed|epoch"
    r"|(entropy_given|xz|zy|information)_.*"
    r"|.*_(n|clean|guessing|accuracy|retained|success|distance|queries|likelihood|error)"
)

Values = Annotated[tuple[NonNegative, ...], LISTED, DISTINCT]


class GridConfig(Section):
    """`seeds`, and for each objective the values of each of its knobs."""

    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, dict[str, Values]] = Field(init=False)

    seeds: Annotated[tuple[Seed, ...], LISTED, DISTINCT]
    _own: dict[str, Objective] = PrivateAttr(default_factory=dict)

    @classmethod
    def known_keys(cls, info: ValidationInfo) -> list[str]:
        built_in = (name for name, row in OBJECTIVES.items() if row.knobs)
        return ["seeds", *built_in, *plugins(info, "loss")]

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
        own = {
            name: _own_objective(name, function, given[name])
            for name, function in sorted(plugins(info, "loss").items())
            if isinstance(given.get(name), dict)
        }
        grid = handler(given | {n: {k: given[n][k] for k in row.knobs} for n, row in own.items()})
        grid._own = own
        grid._check_knobs()
        grid._check_size()
        return grid

    def _check_knobs(self) -> None:
        if not self.__pydantic_extra__:
            raise ValueError("is empty; add an objective, such as vib: {beta: [0.01]}")
        for name in filter(OBJECTIVES.get, self.__pydantic_extra__):
            given, knobs = self.__pydantic_extra__[name], OBJECTIVES[name].knobs
            refuse_unknown(given, knobs, prefix=f"{name}.")
            for knob in knobs:
                if knob not in given:
                    raise BadKey(f"{name}.{knob}", "is missing; list at least one value")
            if max(given.get("smoothing", [0])) >= 1:
                raise BadKey(f"{name}.smoothing", "should be less than 1")

    def _check_size(self) -> None:
        if len(self.seeds) > MOST_SEEDS:
            raise BadKey("seeds", f"lists more than the limit of {MOST_SEEDS}; list fewer")
        settings = sum(math.prod(map(len, k.values())) for k in self.__pydantic_extra__.values())
        if (heads := (settings + 1) * len(self.seeds)) > MOST_HEADS:
            raise ValueError(
                f"makes {heads:,} heads, over the limit of {MOST_HEADS:,}; list fewer values"
            )

    def heads(self) -> list[HeadSpec]:
        """Every head to train, in an order that the order of keys in the file does not affect."""
        grid = {"mle": {}, **self.__pydantic_extra__}
        return [
            HeadSpec(name, dict(zip(row.knobs, values, strict=True)), seed, self._own.get(name))
            for name, row in (OBJECTIVES | self._own).items()
            if name in grid
            for values in product(*(sorted(grid[name][knob]) for knob in row.knobs))
            for seed in sorted(self.seeds)
        ]


def _own_objective(name: str, function: Any, given: dict[Any, Any]) -> Objective:
    if name in (*OBJECTIVES, PRETRAINED):
        raise BadKey(name, "is built in, and a plugin too; rename the plugin")
    knobs = sorted(map(str, given.keys() - {"marginal"}))
    for key, word in {name: name, **{f"{name}.{knob}": knob for knob in knobs}}.items():
        if not WORD.fullmatch(word):
            raise BadKey(key, "should hold only small letters, digits and _; rename it")
        if word is not name and TAKEN.fullmatch(word):
            raise BadKey(key, "clashes with a column of the results; rename it")
    if (marginal := given.get("marginal")) not in (None, "standard", "class"):
        raise BadKey(f"{name}.marginal", f"should be standard or class, not {marginal!r}")
    return Objective(name, tuple(knobs), marginal, function)
