"""Pairs of head and example, queued so that batches are full whichever heads they belong to."""

from collections.abc import Iterator

import torch
from torch import Tensor

type Pairs = dict[str, Tensor]
"""Tensors with a row for each pair. `heads` and `rows` say which it is, and lie on the CPU."""


def picked(pairs: Pairs, rows: Tensor | slice) -> Pairs:
    return {name: values[rows] for name, values in pairs.items()}


class Queue:
    def __init__(self) -> None:
        self._parts: list[Pairs] = []

    def __len__(self) -> int:
        return sum(len(part["rows"]) for part in self._parts)

    def put(self, pairs: Pairs) -> None:
        self._parts.append(pairs)

    def batches(self, size: int, rest: bool = False) -> Iterator[Pairs]:
        """Full batches, and with `rest` a last short one. What is put meanwhile counts too."""
        while len(self) >= (1 if rest else size):
            joined = {name: torch.cat([p[name] for p in self._parts]) for name in self._parts[0]}
            self._parts = [picked(joined, slice(size, None))]
            yield picked(joined, slice(size))


def rebatched(parts: Iterator[Pairs], size: int) -> Iterator[Pairs]:
    queue = Queue()
    for part in parts:
        queue.put(part)
        yield from queue.batches(size)
    yield from queue.batches(size, rest=True)
