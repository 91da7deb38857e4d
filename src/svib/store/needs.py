"""Which entries each workspace needs, and removing the others."""

import json
import os
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from svib.core.paths import Layout
from svib.store.bundle import INDEX
from svib.store.entries import CHECKSUM, Store, checksum

# A draft this old belongs to a process that was killed.
DRAFT_SECONDS = 3600


class Needs:
    """The keys that one stage of one workspace has asked for since it last finished.

    A key stands for the keys below it too, such as its checkpoint's.
    """

    def __init__(self, store: Store, workspace: Path, stage: str) -> None:
        self._store = store
        # Relative, so that a project can move with its store.
        self._workspace = os.path.relpath(workspace.resolve(), store.root)
        self.name = f"{stage}-{checksum(self._workspace.encode())[:16]}"
        self._path = store.root / "needs" / f"{self.name}.json"

    def add(self, keys: Iterable[str]) -> None:
        self.replace({*keys, *(_read(self._path)[1] if self._path.exists() else ())})

    def replace(self, keys: Iterable[str]) -> None:
        self._path.parent.mkdir(parents=True, exist_ok=True)
        with self._store.lock("prune"):
            draft = self._path.with_suffix(".draft")
            draft.write_bytes(json.dumps([self._workspace, sorted(keys)]).encode())
            draft.replace(self._path)


def _read(path: Path) -> tuple[str, list[str]]:
    try:
        workspace, keys = json.loads(path.read_bytes())
    except ValueError:  # Damaged. A finished stage's output lists its keys too.
        return ".", []
    return workspace, keys


class Tally(NamedTuple):
    entries: int
    size: int


def prune(store: Store, project: Path, dry_run: bool = False) -> tuple[Tally, Tally]:
    """Remove the entries that no workspace needs. Gives what was removed, and what was kept."""
    removed: list[int] = []
    kept: list[int] = []
    with store.lock("prune"):
        needed = _needed(store, project)
        for path in list(store.entries.rglob("*")):
            with suppress(FileNotFoundError):  # A running stage drops its old checkpoints.
                if CHECKSUM.fullmatch(path.name):
                    size, parents = path.stat().st_size, path.relative_to(store.entries).parents
                    wanted = any(parent.as_posix() in needed for parent in parents)
                    (kept if wanted else removed).append(size)
                    if not (wanted or dry_run):
                        path.unlink()
                        with suppress(OSError):
                            os.removedirs(path.parent)
        for draft in [] if dry_run else store.unfinished.glob("[0-9a-f]" * 32):
            with suppress(FileNotFoundError):
                if time.time() - draft.stat().st_mtime > DRAFT_SECONDS:
                    draft.unlink()
    return Tally(len(removed), sum(removed)), Tally(len(kept), sum(kept))


def _needed(store: Store, project: Path) -> set[str]:
    """What running or stopped stages asked for, and what the checked-out outputs were made from."""
    needed, workspaces = set(), {project}
    for path in store.root.glob("needs/*.json"):
        workspace, keys = _read(path)
        if (store.root / workspace).exists():
            workspaces.add(store.root / workspace)
            needed.update(keys)
    for folder in workspaces:
        for index in folder.glob((Layout("*").work / "*" / INDEX).as_posix()):
            with suppress(FileNotFoundError, ValueError):  # Its stage is running or was stopped.
                needed.update(json.loads(index.read_bytes()))
    return needed
