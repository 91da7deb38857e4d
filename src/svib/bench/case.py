"""What passes between a case and the race that times it."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

import torch

from svib.bench.catalogue import Size

WARM_UP = -1
ALONE = "one head at a time"
"""Stands in for a library that is not installed: our own attack, on the stock model."""


@dataclass(frozen=True)
class Settings:
    """The command's options. Cases keep what they share in the folder `scratch`."""

    scratch: Path
    device: str = "cpu"
    quick: bool = False
    rounds: int = 3
    precision: str = "float32"
    images: Path | None = None
    texts: Path | None = None
    image_model: str | None = None
    text_model: str | None = None
    max_tokens: int | None = None
    random_weights: bool = False


class Lap(NamedTuple):
    """One side's round, made ready. Only `run` is timed. The peer's time counts `scale` times.
    `floor` gives the seconds of the part of our run that no bookkeeping could save."""

    run: Callable[[], Any]
    scale: float = 1.0
    floor: Callable[[], float] | None = None


Side = Callable[[int], Lap]
"""From a round's number, or `WARM_UP`."""


class Agreement(NamedTuple):
    holds: bool
    detail: str


class Case:
    """Built in one process, and then sent to one for each side. `work` says what it does."""

    work: str
    peers: tuple[str, ...]

    def __init__(self, name: str, size: Size, settings: Settings) -> None:
        self.name, self.size, self.settings = name, size, settings
        self.device = torch.device(settings.device)

    def ours(self) -> Side:
        raise NotImplementedError

    def peer(self, name: str) -> Side:
        raise NotImplementedError

    def compare(self, ours: list[Any], theirs: list[Any]) -> Agreement:
        """Of what the two sides' runs gave in each round."""
        raise NotImplementedError

    def rows(self, round: int) -> slice:
        """Each round has examples of its own, so that no cache carries over."""
        return slice((round + 1) * self.size.examples, (round + 2) * self.size.examples)

    def peer_heads(self, round: int) -> list[int]:
        """Over the rounds they spread evenly through the grid, and so over its objectives."""
        count, rounds = self.size.peer_heads, self.settings.rounds
        turns = [max(round, 0) + rounds * turn for turn in range(1 if round == WARM_UP else count)]
        return [self.size.heads * (2 * turn + 1) // (2 * rounds * count) for turn in turns]


def library_or_stand_in(name: str) -> tuple[str]:
    return (name if find_spec(name.lower()) else ALONE,)
