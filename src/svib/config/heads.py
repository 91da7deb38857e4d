"""A task's `head`, `train` and `grid` sections."""

from itertools import product
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, ConfigDict, Field, model_validator

from svib.config.section import (
    DISTINCT,
    LISTED,
    BadKey,
    Count,
    NonNegative,
    Positive,
    Precision,
    Section,
    Seed,
    refuse_unknown,
)
from svib.heads.objectives import OBJECTIVES, HeadSpec

Fraction = Annotated[float, Field(ge=0, lt=1)]
Values = Annotated[tuple[NonNegative, ...], LISTED, DISTINCT]


def _mean_or_count(value: Any) -> Any:
    if value != "mean" and not (type(value) is int and value > 0):
        raise ValueError(f"should be mean, or a number of samples, not {value!r}")
    return value


class HeadConfig(Section):
    """Widths that are left out equal the backbone's, as in the paper."""

    hidden: Annotated[tuple[Count, ...], LISTED] | None = None
    latent: Count | None = None
    variance: Literal["unit", "learned"] = "unit"
    scale_bias: float = 0.0
    predict: Annotated[int | Literal["mean"], BeforeValidator(_mean_or_count)] = "mean"

    def widths(self, features: int) -> tuple[tuple[int, ...], int]:
        """Of the hidden layers and of the latent, on features of the given width."""
        return (features,) if self.hidden is None else self.hidden, self.latent or features


class TrainConfig(Section):
    epochs: Count
    batch_size: Count
    lr: Positive = 1e-4
    adam_betas: Annotated[tuple[Fraction, Fraction], LISTED] = (0.5, 0.999)
    lr_decay: Annotated[float, Field(gt=0, le=1)] = 0.97
    lr_decay_every: Count = 2
    average: Fraction | None = None
    vceb_rate: Literal["exact", "sampled"] = "exact"
    precision: Precision = "float32"


class GridConfig(Section):
    """`seeds`, and for each objective the values of each of its knobs."""

    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, dict[str, Values]] = Field(init=False)

    seeds: Annotated[tuple[Seed, ...], LISTED, DISTINCT]

    @classmethod
    def known_keys(cls) -> list[str]:
        return ["seeds", *(name for name, row in OBJECTIVES.items() if row.knobs)]

    @model_validator(mode="before")
    @classmethod
    def _mle_is_implied(cls, given: Any) -> Any:
        if isinstance(given, dict) and "mle" in given:
            raise BadKey("mle", "has no settings and is always trained; remove this key")
        return given

    @model_validator(mode="after")
    def _knobs_fit(self) -> Self:
        if not self.__pydantic_extra__:
            raise ValueError("is empty; add an objective, such as vib: {beta: [0.01]}")
        for name, given in self.__pydantic_extra__.items():
            knobs = OBJECTIVES[name].knobs
            refuse_unknown(given, knobs, prefix=f"{name}.")
            for knob in knobs:
                if knob not in given:
                    raise BadKey(f"{name}.{knob}", "is missing; list at least one value")
            if max(given.get("smoothing", [0])) >= 1:
                raise BadKey(f"{name}.smoothing", "should be less than 1")
        return self

    def heads(self) -> list[HeadSpec]:
        """Every head to train, in an order that the order of keys in the file does not affect."""
        grid = {"mle": {}, **self.__pydantic_extra__}
        return [
            HeadSpec(name, dict(zip(row.knobs, values, strict=True)), seed)
            for name, row in OBJECTIVES.items()
            if name in grid
            for values in product(*(sorted(grid[name][knob]) for knob in row.knobs))
            for seed in sorted(self.seeds)
        ]
