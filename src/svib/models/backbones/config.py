"""A task's `backbone` section."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from svib.core.section import (
    BadKey,
    Count,
    Names,
    NonNegative,
    Positive,
    Precision,
    Section,
    Seed,
    Side,
)

# In place of a model: the features are the pixels themselves.
PIXELS = "pixels"
# In place of a model: the data is features already.
IDENTITY = "identity"
# Starts the name of one of torchvision's classifiers.
TORCHVISION = "torchvision:"


class MiroConfig(Section):
    weight: NonNegative
    layers: Names | None = None


class FinetuneConfig(Section):
    epochs: Count = 1
    batch_size: Count = 32
    lr: Positive = 3e-5
    weight_decay: NonNegative = 0.01
    schedule: Literal["linear", "constant"] = "linear"
    clip: Positive | None = 1.0
    augment: bool = False
    keep: Literal["last", "best"] = "last"
    miro: MiroConfig | None = None
    seed: Seed = 0
    precision: Precision = "float32"


class BackboneConfig(Section):
    model: Annotated[str, Field(min_length=1)]
    revision: str | None = None
    size: Side | None = None
    max_tokens: Annotated[int, Field(ge=3)] | None = None
    pooling: Literal["auto", "first", "mean", "sentence"] = "auto"
    standardise: bool | None = None
    allow_bin: bool = False
    finetune: FinetuneConfig | None = None
    precision: Precision = "float32"

    @model_validator(mode="after")
    def _only_models_have_settings(self) -> Self:
        for key in ("revision", "size", "finetune") if self.model in (PIXELS, IDENTITY) else ():
            if getattr(self, key) is not None:
                raise BadKey(key, f"does not apply to {self.model}; remove it")
        if self.standardise is not None and self.model != IDENTITY:
            raise BadKey("standardise", f"applies to {IDENTITY} alone; remove it")
        return self
