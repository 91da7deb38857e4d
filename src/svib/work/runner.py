"""One run of one stage: what it needs, what the store lacks, and what it hands over."""

import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from svib.config.executor import Placement
from svib.errors import UserError
from svib.layout import Layout
from svib.store.checkpoints import checkpoint_seconds
from svib.store.entries import Store, is_bypassed, store_folder
from svib.store.handover import hand_over, take_over
from svib.store.keys import Fingerprints
from svib.store.needs import Needs
from svib.work.executors import open_executor
from svib.work.units import Site, Unit


class Runner:
    def __init__(self, site: Site, placement: Placement, needs: Needs, handover: Path) -> None:
        self.store, self.fingerprints, self.once = site.store, site.fingerprints, site.once
        self._site, self._needs, self._handover = site, needs, handover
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
        `local` entries are not handed over, since an output holds the same in another form."""
        self._wanted.setdefault(noun, set()).update(items)
        self._local.update(items if local else ())
        self._needs.add(items)
        absent = [key for key in items if self.store.get(key) is None]
        if absent and not local and not is_bypassed():
            take_over(self.store, self._handover)
        return {key: items[key] for key in absent if not self.store.files(key)}

    def keep(self, family: str) -> None:
        """Keep, but do not hand over, whatever units store below the key `family`."""
        self._local.add(family)
        self._needs.add([family])

    def run(self, units: Iterable[Unit[Any]]) -> None:
        if units := list(units):
            self._computed |= self._executor.run(self._site, units)

    def export(self, key: str, path: Path) -> None:
        """A copy, not a link: damage to one must not reach the other, or DVC's cache."""
        path.write_bytes(self.store.read(key))
        self._exported.add(key)

    def finish(self) -> None:
        self.fingerprints.verify()
        keys = self._local.union(*self._wanted.values())
        hand_over(self.store, self._handover, keys, self._local, self._exported)
        self._needs.replace(keys)
        for noun, wanted in self._wanted.items():
            new, old = len(wanted & self._computed), len(wanted - self._computed)
            print(f"{self._site.stage}: {noun}: {new} computed, {old} reused")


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
            site = Site(name, store, placement.device, fingerprints or Fingerprints())
            runner = Runner(site, placement, Needs(store, Path(), name), Layout(task).work / stage)
            yield runner
            runner.finish()
        finally:
            if is_bypassed():
                shutil.rmtree(store.entries, ignore_errors=True)
