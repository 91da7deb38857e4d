"""Validating settings, with a fault as one line."""

from collections.abc import Mapping
from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from svib.config.section import BadKey, Section
from svib.errors import UserError


def validated[Model: Section](
    model: type[Model], given: Any, plugins: Mapping[str, Any] | None = None
) -> Model:
    """`plugins` has the user's functions by name, under `loss` and under `attack`."""
    try:
        return model.model_validate(given, context=plugins)
    except ValidationError as error:
        raise UserError(_describe(error.errors()[0])) from None


def _describe(fault: ErrorDetails) -> str:
    path = list(fault["loc"])
    at = 2 if path[:1] == ["tasks"] else 0
    if path[at : at + 1] == ["attacks"]:
        del path[at + 2 : at + 3]  # pydantic inserts the attack's kind, which is no key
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
