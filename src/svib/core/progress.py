"""Progress bars that also suit a log file."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from tqdm import tqdm

Advance = Callable[[float], object]

_outer: ContextVar[Advance | None] = ContextVar("outer", default=None)


@contextmanager
def progress(label: str, total: float) -> Iterator[Advance]:
    """Gives a function to call with each amount of work done."""
    if outer := _outer.get():
        yield lambda amount: outer(amount / total if total else 0)
        return
    with tqdm(
        desc=label,
        total=total,
        bar_format="{desc}: {percentage:3.0f}%|{bar:24}| {elapsed}<{remaining}",
        mininterval=0.2,
        miniters=0,
        smoothing=0,
        delay=1,
    ) as bar:

        def advance(amount: float) -> None:
            # A log gets its first line as soon as a terminal would, and then few.
            if bar.update(min(amount, total - bar.n)) and not sys.stderr.isatty():
                bar.mininterval = 10

        yield advance


@contextmanager
def part_of(advance: Advance, amount: float) -> Iterator[None]:
    """Bars opened inside show as `amount` of the bar that `advance` moves."""
    left = amount

    def move(share: float) -> None:
        nonlocal left
        step = min(share * amount, left)
        left -= step
        advance(step)

    token = _outer.set(move)
    try:
        yield
    finally:
        _outer.reset(token)
    advance(left)
