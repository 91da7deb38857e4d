"""A task's `backbone` section."""

from typing import Annotated

from pydantic import Field

from svib.config.section import Count, NonNegative, Positive, Precision, Section, Seed


class FinetuneConfig(Section):
    epochs: Count = 1
    batch_size: Count = 32
    lr: Positive = 3e-5
    weight_decay: NonNegative = 0.01
    seed: Seed = 0
    precision: Precision = "float32"


class BackboneConfig(Section):
    model: Annotated[str, Field(min_length=1)]
    revision: str | None = None
    size: Count | None = None
    max_tokens: Annotated[int, Field(ge=3)] | None = None
    finetune: FinetuneConfig | None = None
    precision: Precision = "float32"
