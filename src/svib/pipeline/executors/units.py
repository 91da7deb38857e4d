"""Units of work, and the loop that takes the missing ones and stores their results."""

import json
import os
import platform
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from importlib.metadata import version
from itertools import groupby
from pathlib import Path
from typing import Any, cast

lazy import torch

from svib.core.progress import part_of, progress
from svib.store.checkpoints import Checkpoints, checkpoint_key
from svib.store.entries import Store
from svib.store.keys import Fingerprints

type Results = Iterator[tuple[str, bytes]]
"""Keys with the content of their entries, as they finish."""

# Each entry under way holds a lock, and macOS allows a process 256 open files.
MAX_ITEMS = 200


@dataclass(frozen=True)
class WorkContext:
    """What a unit may use, wherever it runs. `device` is the parameter, not yet resolved."""

    stage: str
    store: Store
    device: str
    fingerprints: Fingerprints
    _loaded: dict[object, Any] = field(default_factory=dict)

    def __reduce__(self) -> tuple[Any, ...]:
        # A pre-empted job is pickled again, and must leave its models behind.
        return WorkContext, (self.stage, self.store, self.device, self.fingerprints)

    def once[Item](self, load: Callable[..., Item], *arguments: Hashable) -> Item:
        """`load(*arguments)`, kept for this process's later units."""
        if (load, arguments) not in self._loaded:
            self._loaded[load, arguments] = load(*arguments)
        return cast(Item, self._loaded[load, arguments])

    def checkpoints(self, keys: Mapping[str, str]) -> Checkpoints:
        return Checkpoints(self.store, keys, self.fingerprints.verify)

    def remember(self, family: str, name: str, compute: Callable[[], bytes]) -> bytes:
        """For an entry whose name only comes up in the middle of a unit."""
        if (content := self.store.get(key := f"{family}/{name}")) is None:
            content = compute()
            self.fingerprints.verify()
            self.store.put(key, content)
        return content


@dataclass(frozen=True)
class Unit[Item]:
    """Entries that are cheaper to compute together. `compute` may be given any part of `items`."""

    label: str
    compute: Callable[[WorkContext, dict[str, Item]], Results]
    items: dict[str, Item]


def split[Item](items: Mapping[str, Item], size: int) -> Iterator[dict[str, Item]]:
    """In order, in parts of at most `size`."""
    keys, size = list(items), max(1, min(size, MAX_ITEMS))
    for start in range(0, len(keys), size):
        yield {key: items[key] for key in keys[start : start + size]}


def perform(context: WorkContext, units: Sequence[Unit[Any]]) -> set[str]:
    """Finish `units`, and say which entries this process computed.

    It first does what no other process has claimed, and then waits for the rest.
    """
    computed: set[str] = set()
    context.fingerprints.verify()
    for wait in (False, True):
        left = [unit for unit in units if not unit.items.keys() <= computed]
        for label, group in groupby(left, key=lambda unit: unit.label):
            alike = list(group)
            with progress(label, sum(len(unit.items) for unit in alike)) as advance:
                for unit in alike:
                    with (
                        context.store.claim(unit.items.keys() - computed, wait) as mine,
                        part_of(advance, len(unit.items)),
                    ):
                        _compute(context, unit, mine)
                    if mine and not computed:
                        record_origin(context.store.root, context.stage)
                    computed |= mine
    return computed


def _compute(context: WorkContext, unit: Unit[Any], keys: set[str]) -> None:
    items = {key: item for key, item in unit.items.items() if key in keys}
    for key, content in unit.compute(context, items) if items else ():
        context.fingerprints.verify()
        context.store.put(key, content)
        context.store.remove(checkpoint_key(key))


PACKAGES = ("torch", "numpy", "timm", "transformers")


def record_origin(store: Path, stage: str) -> None:
    """Log where work was computed. The log lies in the store, so that it dirties no result."""

    line = {
        "time": datetime.now(UTC).isoformat(timespec="seconds"),
        "stage": stage,
        "experiment": os.environ.get("DVC_EXP_NAME"),
        "slurm_job": os.environ.get("SLURM_JOB_ID"),
        "host": platform.node(),
        "system": platform.platform(),
        "cpu": torch.backends.cpu.get_cpu_capability(),
        "threads": torch.get_num_threads(),
        "gpu": torch.cuda.get_device_name() if torch.cuda.is_initialized() else None,
        "python": platform.python_version(),
        **{name: version(name) for name in PACKAGES},
    }
    with (store / "runs.jsonl").open("ab") as log:
        log.write(json.dumps(line).encode() + b"\n")
