"""A task's `data` section."""

from typing import Annotated

from pydantic import Field

from svib.config.section import Count, CountOrAll, Section, Seed


class DataConfig(Section):
    source: str
    path: Annotated[str, Field(min_length=1)] | None = None
    size: Count | None = None
    train: CountOrAll
    val: Count
    test: CountOrAll
    seed: Seed = 0
