"""The state of unfinished entries, from which a stopped run goes on."""

import os
import time
from collections.abc import Callable, Mapping

from numpy.typing import ArrayLike

from svib.core.arrays import Arrays, pack, unpack
from svib.core.errors import UserError
from svib.store.entries import Store


def checkpoint_seconds() -> float:
    try:
        return float(given := os.environ.get("SVIB_CHECKPOINT_SECONDS", "60"))
    except ValueError:
        raise UserError(f"SVIB_CHECKPOINT_SECONDS should be a number, not {given!r}") from None


class Checkpoints:
    """`keys` gives each entry's key by the name that the computation knows it by. `verify` may
    refuse a write. Without a store nothing is ever due, and nothing is found."""

    def __init__(
        self,
        store: Store | None = None,
        keys: Mapping[str, str] | None = None,
        verify: Callable[[], None] = lambda: None,
    ) -> None:
        self.keys = keys or {}
        self._store, self._verify = store, verify
        self._seconds = checkpoint_seconds()
        self._last = time.monotonic()

    def due(self) -> bool:
        if self._store is None or time.monotonic() - self._last < self._seconds:
            return False
        self._verify()
        return True

    def save(self, name: str, state: Mapping[str, ArrayLike]) -> None:
        assert self._store
        self._store.put(checkpoint_key(self.keys[name]), pack(state))
        self._last = time.monotonic()

    def load(self, name: str) -> Arrays | None:
        content = self._store.get(checkpoint_key(self.keys[name])) if self._store else None
        return unpack(content) if content else None


def checkpoint_key(key: str) -> str:
    return f"{key}/checkpoint"
