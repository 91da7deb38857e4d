"""Entries on disk: `entries/<key>/<SHA-256 of the content>`, written aside and then renamed."""

import os
import re
import shutil
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from uuid import uuid4

from filelock import FileLock, Timeout

from svib.core.errors import UserError

CHECKSUM = re.compile(r"[0-9a-f]{64}")


def checksum(content: bytes) -> str:
    return sha256(content).hexdigest()


def is_bypassed() -> bool:
    return os.environ.get("SVIB_STORE", "").lower() == "off"


def store_folder(project: Path) -> Path:
    """Where `project` keeps its store, whether or not this run bypasses it."""
    # Under `--temp` and `--queue`, DVC_ROOT is still the main workspace.
    home = Path(os.environ.get("DVC_ROOT", project))
    chosen = "" if is_bypassed() else os.environ.get("SVIB_STORE")
    return (home / Path(chosen or ".svib").expanduser()).resolve()


@dataclass(frozen=True)
class Store:
    root: Path

    @property
    def entries(self) -> Path:
        return self.root / "entries"

    @property
    def unfinished(self) -> Path:
        return self.root / "unfinished"

    def files(self, key: str) -> list[Path]:
        """Unchecked. There is more than one only while an entry is being replaced."""
        try:
            names = os.listdir(self.entries / key)
        except FileNotFoundError:
            return []
        return [self.entries / key / name for name in sorted(names) if CHECKSUM.fullmatch(name)]

    def get(self, key: str) -> bytes | None:
        """None for an entry that is missing, or damaged and hereby removed."""
        for path in self.files(key):
            with suppress(FileNotFoundError):
                if checksum(content := path.read_bytes()) == path.name:
                    return content
                print(f"The store's entry {key} is damaged, and is not used.", file=sys.stderr)
                path.unlink()
        return None

    def read(self, key: str) -> bytes:
        """An entry that was there a moment ago."""
        if (content := self.get(key)) is None:
            raise UserError(f"{self.entries / key} was lost during the run; run it again")
        return content

    def checksum(self, key: str) -> str:
        return checksum(self.read(key))

    def put(self, key: str, content: bytes) -> None:
        path, draft = self.entries / key / checksum(content), self.unfinished / uuid4().hex
        self.unfinished.mkdir(parents=True, exist_ok=True)
        try:
            draft.write_bytes(content)
            path.parent.mkdir(parents=True, exist_ok=True)
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
        for older in set(self.files(key)) - {path}:
            older.unlink(missing_ok=True)

    def remove(self, key: str) -> None:
        shutil.rmtree(self.entries / key, ignore_errors=True)

    def lock(self, name: str) -> FileLock:
        """The system lets go of it when its process dies."""
        return FileLock(self.root / "locks" / name.replace("/", "-"))

    @contextmanager
    def claim(self, keys: Iterable[str], wait: bool) -> Iterator[set[str]]:
        """Those of `keys` that are missing, and that no other process is computing."""
        keys = sorted(keys)  # One order for all, so that two cannot wait on each other.
        with ExitStack() as held:
            mine = set()
            for key in keys:
                with suppress(Timeout):
                    held.enter_context(self.lock(key).acquire(blocking=wait))
                    if self.get(key) is None:
                        mine.add(key)
            yield mine
        for key in filter(self.files, keys):  # A finished entry has no more use for its lock.
            with suppress(OSError):
                os.remove(self.lock(key).lock_file)
