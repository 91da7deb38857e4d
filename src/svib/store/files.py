"""Digests of files and folders, and telling cheaply whether they have changed."""

import os
import time
from collections.abc import Iterator
from contextlib import suppress
from hashlib import file_digest, sha256
from pathlib import Path
from typing import NamedTuple
from uuid import uuid4

from svib.core.errors import UserError
from svib.core.progress import progress

# Their line ends mean nothing, and git or an editor may change them.
TEXT = (".py", ".json", ".yaml", ".yml", ".toml")
# A larger folder, such as ImageNet, is known by its files' sizes and times.
MOST_BYTES_READ = 2**32
# A file that was written this lately could be written again and keep its time.
SETTLED_NS = 2 * 10**9


def changed(path: Path | str) -> UserError:
    return UserError(
        f"{path} changed during the run; run it again, which goes on from the work that is "
        "finished. To edit params or code while a run goes on, start it with `dvc exp run --temp`"
    )


def digest(path: Path) -> str:
    if path.suffix in TEXT:
        return sha256(path.read_bytes().replace(b"\r\n", b"\n")).hexdigest()
    with path.open("rb") as file:
        return file_digest(file, "sha256").hexdigest()


def files(root: Path) -> Iterator[tuple[str, os.stat_result]]:
    """The files below `root` in order, through links at any depth, and without hidden ones,
    bytecode or what may not be read. If `root` is a file, its name is empty."""

    def below(folder: str, prefix: str, above: set[str]) -> Iterator[tuple[str, os.stat_result]]:
        for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
            if entry.name.startswith(".") or entry.name == "__pycache__":
                continue
            if not os.access(entry, os.R_OK):
                continue
            if entry.is_file():
                yield prefix + entry.name, entry.stat()
            elif entry.is_dir() and (real := os.path.realpath(entry)) not in above:
                yield from below(entry.path, f"{prefix}{entry.name}/", above | {real})

    if not os.access(root, os.R_OK):
        return
    if root.is_dir():
        yield from below(str(root), "", {os.path.realpath(root)})
    elif root.is_file():
        yield "", root.stat()


class Stamp(NamedTuple):
    """Of a file or folder. `written` follows names, sizes and times of writing. `touched` also
    follows the time that no program can set back, which moves with a new link or mode too."""

    written: str
    touched: str
    size: int
    newest: int


def stamp(root: Path) -> Stamp:
    written, touched, size, newest = sha256(), sha256(), 0, 0
    for name, status in files(root):
        line = ascii((name, status.st_size, status.st_mtime_ns)).encode()
        written.update(line)
        touched.update(b"%b %d" % (line, status.st_ctime_ns))
        size, newest = size + status.st_size, max(newest, status.st_ctime_ns)
    return Stamp(written.hexdigest(), touched.hexdigest(), size, newest)


def written_since(path: Path, moment: int) -> bool:
    """A time in the future comes from another clock, and does not count."""
    return any(moment <= status.st_mtime_ns <= time.time_ns() for _, status in files(path))


def content_digest(root: Path, current: Stamp, memory: Path) -> str:
    """Of a file or folder, wherever it lies. The folder `memory` spares reading it again."""
    if current.size > MOST_BYTES_READ:
        return current.touched
    note = memory / sha256(os.fsencode(root.resolve())).hexdigest()[:32]
    if note.exists() and (known := note.read_text().split())[:1] == [current.touched]:
        return known[1]
    is_settled, whole = time.time_ns() - current.newest > SETTLED_NS, sha256()
    with progress(f"reading {root.name}", current.size) as advance:
        for name, status in files(root):
            whole.update(ascii((name, digest(root / name))).encode())
            advance(status.st_size)
    if is_settled:
        with suppress(PermissionError, NotADirectoryError):  # A later stage names a bad store.
            replace_text(note, f"{current.touched} {whole.hexdigest()}")
    return whole.hexdigest()


def replace_text(path: Path, text: str) -> None:
    """At once, and without writing through a link into DVC's cache."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{uuid4().hex}")
    try:
        draft.write_bytes(text.encode())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
