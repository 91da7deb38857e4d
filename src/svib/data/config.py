"""A task's `data` section."""

from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from svib.core.section import (
    BadKey,
    Count,
    CountOrAll,
    Name,
    Names,
    Section,
    Seed,
    Side,
    typed_count,
    typed_number,
)

# Starts a path that names a data set on the Hugging Face hub.
HUB = "hf:"


def _amount(*words: str) -> BeforeValidator:
    def checked(value: Any) -> Any:
        value = typed_count(typed_number(value))
        is_share = type(value) is float and 0 < value < 1
        if not (value in words or is_share or (type(value) is int and value > 0)):
            raise ValueError(
                f"should be {', '.join(words)}, a whole number above 0, or a share below 1, "
                f"not {value!r}"
            )
        return value

    return BeforeValidator(checked)


def _encoding(name: str) -> str:
    try:
        "a".encode(name)
    except (LookupError, UnicodeError):
        raise ValueError(f"no encoding is named {name}; try cp1252, latin-1 or utf-16") from None
    return name


class DataConfig(Section):
    source: str
    path: Annotated[str, Field(min_length=1)] | None = None
    subset: Name | None = None
    revision: str | None = None
    encoding: Annotated[str, AfterValidator(_encoding)] | None = None
    header: bool | None = None
    quotes: Literal["csv", "plain"] | None = None
    text: Names | None = None
    label: Name | None = None
    label_file: Names | None = None
    level: Count | None = None
    exact_labels: bool | None = None
    skip_label: Names | None = None
    group: Name | None = None
    white: Count | None = None
    size: Side | None = None
    resize: Side | None = None
    interpolation: Literal["bilinear", "bicubic", "nearest", "lanczos"] | None = None
    crop: Literal["round", "floor", "none"] | None = None
    train: CountOrAll = "all"
    val: Annotated[int | float | Literal["auto"], _amount("auto")] = "auto"
    test: Annotated[int | float | Literal["auto", "all"], _amount("auto", "all")] = "auto"
    val_from: Literal["train", "test"] | None = None
    held_out: Names | None = None
    shifted: CountOrAll = "all"
    seed: Seed = 0

    @model_validator(mode="after")
    def _keys_agree(self) -> Self:
        if self.shifted != "all" and self.held_out is None:
            raise BadKey("shifted", "counts examples of held-out domains; name them in held_out")
        if self.text and len(self.text) > 2:
            raise BadKey("text", "names over two columns; name one, or the two of a pair")
        if self.resize and not (self.size and self.size <= self.resize):
            raise BadKey("resize", "should be at least size, which is cut out of it; set both")
        return self
