"""One run of one stage: what it needs, what the store lacks, and what it shares through DVC."""

import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from svib.core.errors import UserError
from svib.core.paths import Layout
from svib.pipeline.executors.config import Placement
from svib.pipeline.executors.units import Unit, WorkContext, perform
from svib.store.bundle import restore_bundle, write_bundle
from svib.store.checkpoints import checkpoint_seconds
from svib.store.entries import Store, is_bypassed, store_folder
from svib.store.keys import Fingerprints
from svib.store.needs import Needs
lazy from svib.pipeline.executors.clusters import Gpus, Slurm
lazy from svib.pipeline.executors.workers import Workers


class ThisProcess:
    workers = 1
    run = staticmethod(perform)


def open_executor(placement: Placement) -> ThisProcess | Workers:
    if placement.executor == "process":
        return ThisProcess()
    return Gpus(placement) if placement.executor == "gpus" else Slurm(placement)


class Runner:
    def __init__(
        self, context: WorkContext, placement: Placement, needs: Needs, bundle: Path
    ) -> None:
        self.store, self.fingerprints, self.once = context.store, context.fingerprints, context.once
        self._context, self._needs, self.bundle = context, needs, bundle
        self._executor = open_executor(placement)
        self._wanted: dict[str, set[str]] = {}
        self._computed: set[str] = set()
        self._local: set[str] = set()
        self._exported: set[str] = set()

    @property
    def workers(self) -> int:
        return self._executor.workers

    def missing[Item](
        self, noun: str, items: Mapping[str, Item], local: bool = False
    ) -> dict[str, Item]:
        """Those of `items` that the store lacks. `noun` counts them in the stage's last line.
        `local` entries stay out of the bundle, since an output holds the same in another form."""
        self._wanted.setdefault(noun, set()).update(items)
        self._local.update(items if local else ())
        self._needs.add(items)
        absent = [key for key in items if self.store.get(key) is None]
        if absent and not local and not is_bypassed():
            restore_bundle(self.store, self.bundle)
        return {key: items[key] for key in absent if not self.store.files(key)}

    def keep(self, family: str) -> None:
        """Keep, outside the bundle, whatever units store below the key `family`."""
        self._local.add(family)
        self._needs.add([family])

    def run(self, units: Iterable[Unit[Any]]) -> None:
        if units := list(units):
            self._computed |= self._executor.run(self._context, units)

    def export(self, key: str, path: Path) -> None:
        """A copy, not a link: damage to one must not reach the other, or DVC's cache."""
        path.write_bytes(self.store.read(key))
        self._exported.add(key)

    def finish(self) -> None:
        self.fingerprints.verify()
        keys = self._local.union(*self._wanted.values())
        write_bundle(self.store, self.bundle, keys, self._local, self._exported)
        self._needs.replace(keys)
        for noun, wanted in self._wanted.items():
            new, old = len(wanted & self._computed), len(wanted - self._computed)
            print(f"{self._context.stage}: {noun}: {new} computed, {old} reused")


@contextmanager
def running(
    stage: str, task: str, placement: Placement, fingerprints: Fingerprints | None = None
) -> Iterator[Runner]:
    """A runner for a stage of the project in the current folder."""
    checkpoint_seconds()  # Refuses a bad value before any work.
    name, store = f"{stage}@{task}", Store(store_folder(Path()))
    try:
        store.unfinished.mkdir(parents=True, exist_ok=True)
    except (PermissionError, NotADirectoryError) as error:
        raise UserError(
            f"no store can be kept there ({error}); set SVIB_STORE to another folder"
        ) from None
    identity = Needs(store, Path(), name).name
    # Killing DVC alone leaves its stage running, and two must not write the same outputs.
    with store.lock(identity):
        if is_bypassed():
            store = Store(store.root / "bypass" / identity)
            shutil.rmtree(store.root, ignore_errors=True)
        try:
            context = WorkContext(name, store, placement.device, fingerprints or Fingerprints())
            runner = Runner(
                context, placement, Needs(store, Path(), name), Layout(task).work / stage
            )
            yield runner
            runner.finish()
        finally:
            if is_bypassed():
                shutil.rmtree(store.entries, ignore_errors=True)


class NotStored(Exception):
    """A plan came to work that the store lacks."""


class DryRunner(Runner):
    def run(self, units: Iterable[Unit[Any]]) -> None:
        if list(units):
            raise NotStored

    def export(self, key: str, path: Path) -> None:
        path.symlink_to(self.store.files(key)[0])
