"""A task's `data` section."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from svib.config.section import BadKey, Count, CountOrAll, Names, Section, Seed


class DataConfig(Section):
    source: str
    path: Annotated[str, Field(min_length=1)] | None = None
    size: Count | None = None
    train: CountOrAll
    val: Count
    test: CountOrAll
    held_out: Names | None = None
    shifted: CountOrAll = "all"
    seed: Seed = 0

    @model_validator(mode="after")
    def _shift_has_domains(self) -> Self:
        if self.shifted != "all" and self.held_out is None:
            raise BadKey("shifted", "counts examples of held-out domains; name them in held_out")
        return self
