"""Which examples each seed is searched on. Its own ones cover more examples for the same work."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

# One example in so many is audited, and at least one of each of the first seeds.
AUDITED, FIRST_SEEDS = 10, 2


def dealt_rows(labels: NDArray[Any], place: int, count: int | str) -> NDArray[Any]:
    """For the seed at `place`, with the classes taking turns.

    The seeds start at 0, 1/2, 1/4, 3/4 and so on of each class. So they share no example while
    there are enough, and more seeds or more examples keep the earlier ones.
    """
    if not isinstance(count, int) or count >= len(labels):
        return np.arange(len(labels))
    start = int(f"{place:016b}"[::-1], 2) / 2**16
    _, classes, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    ranks = np.empty(len(labels), int)
    ranks[np.argsort(classes, kind="stable")] = np.concatenate([*map(np.arange, sizes)])
    turns = (ranks - (start * sizes[classes]).astype(int)) % sizes[classes]
    return np.lexsort(((classes - int(start * len(sizes))) % len(sizes), turns))[:count]


def audited_rows(rows: NDArray[Any], place: int) -> NDArray[Any]:
    """One at random from each run of `AUDITED`. Seeds with fewer rows take turns."""
    if place >= FIRST_SEEDS and place * len(rows) % AUDITED >= len(rows):
        return rows[:0]
    shares = np.random.default_rng(place).random(math.ceil(len(rows) / AUDITED))
    runs = np.split(rows, range(AUDITED, len(rows), AUDITED))
    return np.array([run[int(share * len(run))] for run, share in zip(runs, shares, strict=True)])
