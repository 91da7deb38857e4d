"""Pixels that are deeper than 8 bits, on one scale for a whole data set."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

# Of 8, 10, 12, 14 and 16 bits. Scanners and cameras store them all in 16.
WHITES = (1, 255, 1023, 4095, 16383, 65535)
ROUNDING = 1e-3
# Fractions that end between 1 and this were normalised, and would come out black.
DARKEST = 16


class Span(NamedTuple):
    low: float
    high: float
    is_whole: bool

    @classmethod
    def of(cls, values: NDArray[Any]) -> "Span":
        is_whole = values.dtype.kind != "f" or bool((values == np.rint(values)).all())
        return cls(float(values.min()), float(values.max()), is_whole)


def white_of(spans: Iterable[Span]) -> int:
    """The least usual scale that holds them all."""
    lows, highs, whole = zip(*spans, strict=True)
    low, high = np.min(lows), np.max(highs)
    for white in WHITES if all(whole) else WHITES[: 1 + (high >= DARKEST)]:
        if -ROUNDING * white <= low <= high <= white + (not all(whole)) * ROUNDING * white:
            return white
    raise ValueError(f"its values run from {low:g} to {high:g}, not from 0 to 1 or 0 to 255")


def eight_bits(values: NDArray[Any], white: int | None = None) -> NDArray[np.uint8]:
    """Without `white`, 16 bits have their full range, and other values their own scale."""
    if values.dtype == np.uint8:
        return values
    if white is None:
        is_deep = values.dtype.kind == "u" and values.dtype.itemsize == 2
        white = WHITES[-1] if is_deep else white_of([Span.of(values)])
    if white in WHITES[2:]:
        return (
            np.asarray(values.clip(0, None) // ((white + 1) // 256)).clip(max=255).astype(np.uint8)
        )
    return np.asarray(np.rint(values * np.float32(255 / white)).clip(0, 255), np.uint8)


def about(white: int, high: float) -> str:
    return f"Pixels run up to {high:g}, so {white} is taken for white (see --white)."
