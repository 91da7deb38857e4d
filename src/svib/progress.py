"""Progress bars that also suit a log file."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from tqdm import tqdm

Advance = Callable[[float], object]


@contextmanager
def progress(label: str, total: float) -> Iterator[Advance]:
    """Gives a function to call with each amount of work done."""
    with tqdm(
        desc=label,
        total=total,
        bar_format="{desc}: {percentage:3.0f}%|{bar:24}| {elapsed}<{remaining}",
        mininterval=0.2 if sys.stderr.isatty() else 10,
        miniters=0,
        smoothing=0,
        delay=1,
    ) as bar:
        yield lambda amount: bar.update(min(amount, total - bar.n))
