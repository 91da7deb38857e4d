"""What all sections of `params.yaml` share."""

import re
from collections.abc import Collection, Mapping
from difflib import get_close_matches
from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    ValidationInfo,
    model_validator,
)
from pydantic_core import ErrorDetails

from svib.core.errors import UserError

MOST_SIDE = 4096
# Names become folders, DVC stage names and table headers.
NAME = re.compile(r"[A-Za-z][A-Za-z0-9_-]*")
NAME_RULE = "a name starts with a letter and holds only letters, digits, _ and -"


class BadKey(ValueError):
    """A fault at `key`, a dotted path below the section that is being validated."""

    def __init__(self, key: str, problem: str) -> None:
        super().__init__(problem)
        self.key = key


def choices(word: object, known: Collection[str]) -> str:
    """The cure for a name that is not among `known`."""
    by_lower = {name.lower(): name for name in known}
    close = get_close_matches(str(word).lower(), by_lower, n=1)
    return f"did you mean {by_lower[close[0]]}?" if close else f"choose from {', '.join(known)}"


def refuse_unknown(given: Collection[Any], known: Collection[str], prefix: str = "") -> None:
    for key in given:
        if key not in known:
            raise BadKey(f"{prefix}{key}", f"unknown key; {choices(key, known)}")


def plugins(info: ValidationInfo) -> Mapping[str, Any]:
    """Those that `validated` was given."""
    return dict(info.context or {})


def or_plugin(name: object, known: Collection[str]) -> str:
    """The cure for a name that may also be meant for a plugin."""
    if (cure := choices(name, known)).endswith("?"):
        return cure
    return f"{cure}, or write plugins/{name}.py (and `git add` it, for a queued experiment)"


def number(value: float) -> str:
    """A setting's value as it appears in names: short, and never the same for two values."""
    return repr(float(value)).removesuffix(".0")


def _as_tuple(value: Any) -> tuple[Any, ...]:
    # A queued sweep hands each run a scalar where the file had a list.
    value = value.tolist() if hasattr(value, "tolist") else value
    return tuple(value) if isinstance(value, list | tuple | range) else (value,)


def _distinct(values: tuple[Any, ...]) -> tuple[Any, ...]:
    if not values:
        raise ValueError("is empty; list at least one value")
    for position, value in enumerate(values):
        if value in values[:position]:
            raise ValueError(f"lists {value} twice; remove one")
    return values


def typed_number(value: Any) -> Any:
    """YAML leaves 4/255 and 20% as strings."""
    part = r"\s*(\d+\.?\d*(?:e[-+]?\d{1,2})?|\.\d+)\s*"
    if isinstance(value, str) and (match := re.fullmatch(f"{part}(?:/{part}|(%))", value)):
        if not (divisor := 100 if match[3] else float(match[2])):
            raise ValueError(f"{value} divides by zero; mend it")
        return float(match[1]) / divisor
    return value


def typed_count(value: Any) -> Any:
    """YAML reads 1e3 as a float. It leaves 1.0 alone, which may be meant as a share."""
    return int(value) if type(value) is float and value.is_integer() and value > 1 else value


def _count_or_all(value: Any) -> Any:
    value = typed_count(value)
    if value != "all" and not (type(value) is int and value > 0):
        raise ValueError(f"should be all, or a whole number above 0, not {value!r}")
    return value


LISTED = BeforeValidator(_as_tuple)
DISTINCT = AfterValidator(_distinct)
TYPED = BeforeValidator(typed_number)

# YAML reads the name 2019 as a number.
Name = Annotated[str, BeforeValidator(lambda name: str(name) if type(name) is int else name)]
Names = Annotated[tuple[Name, ...], LISTED, DISTINCT]
Count = Annotated[int, Field(gt=0), BeforeValidator(typed_count)]
Side = Annotated[int, Field(gt=0, le=MOST_SIDE)]
CountOrAll = Annotated[int | Literal["all"], BeforeValidator(_count_or_all)]
Seed = Annotated[int, Field(ge=0, lt=2**32)]
Precision = Literal["float32", "tf32", "bfloat16"]
Positive = Annotated[float, Field(gt=0), TYPED]
NonNegative = Annotated[float, Field(ge=0), TYPED]


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, strict=True, allow_inf_nan=False)

    @classmethod
    def known_keys(cls, info: ValidationInfo) -> list[str]:
        return list(cls.model_fields)

    @model_validator(mode="before")
    @classmethod
    def _only_known_keys(cls, given: Any, info: ValidationInfo) -> Any:
        if isinstance(given, dict):
            refuse_unknown(given, cls.known_keys(info))
        return given


def validated[Model: Section](
    model: type[Model], given: Any, plugins: Mapping[str, Any] | None = None
) -> Model:
    """With a fault as one line. `plugins` has the user's objectives and attacks by name."""
    try:
        return model.model_validate(given, context=plugins)
    except ValidationError as error:
        raise UserError(_describe(error.errors()[0])) from None


def _describe(fault: ErrorDetails) -> str:
    path = list(fault["loc"])
    cause = fault.get("ctx", {}).get("error")
    if isinstance(cause, BadKey):
        path.append(cause.key)
    if cause is not None:
        problem = str(cause)
    elif fault["type"] == "missing":
        problem = "is missing; add it (see `svib docs params`)"
    elif fault["input"] is None:
        problem = "is empty; give it a value (see `svib docs params`)"
    elif fault["type"] in ("model_type", "dict_type"):
        problem = f"should be a mapping of keys to values, not {fault['input']!r}"
    else:
        problem = f"{fault['msg'].removeprefix('Input ')}, not {fault['input']!r}"
    key = ".".join(part for part in path if isinstance(part, str))
    return f"{key}: {problem}" if key else problem
