"""Keys, and the digests of the files and code that go into them."""

import ast
import json
import re
from hashlib import file_digest, sha256
from importlib.util import resolve_name
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from svib.errors import UserError

SOURCE = Path(__file__).resolve().parents[2]
# Messages, paths, validation and bookkeeping, which cannot change a result.
INERT = re.compile(r"svib\.(errors|layout|progress|config\.section|(store|work)\..+)")


def key(kind: str, *parts: Any) -> str:
    """`parts` hold, as JSON values, all that the result depends on."""
    text = json.dumps(parts, sort_keys=True)
    return f"{kind}/{sha256(text.encode()).hexdigest()[:32]}"


def array_digest(array: NDArray[Any]) -> str:
    if array.dtype == object:
        return sha256(json.dumps(list(array)).encode()).hexdigest()
    digest = sha256(f"{array.dtype} {array.shape}".encode())
    digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()


def imported_files(module: str, source: Path = SOURCE) -> dict[str, Path]:
    """The file of `module` and of all that it imports from `source`, at any depth. A package's
    neighbours do not count, since an installed one lies among the libraries."""
    package = "".join(module.partition(".")[:2]) if "." in module else ""
    found: dict[str, Path] = {}
    waiting = [module]
    while waiting:
        name = waiting.pop()
        path = source / f"{name.replace('.', '/')}.py"
        if (
            name in found
            or INERT.fullmatch(name)
            or not (name.startswith(package) and path.exists())
        ):
            continue
        found[name] = path
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                waiting += [alias.name for alias in node.names]
            elif isinstance(node, ast.ImportFrom):
                base = resolve_name("." * node.level + (node.module or ""), name.rpartition(".")[0])
                waiting += [base, *(f"{base}.{alias.name}" for alias in node.names)]
    return found


class Fingerprints:
    """Digests files once, and can tell later whether they are still the same."""

    def __init__(self) -> None:
        self._files: dict[Path, tuple[tuple[int, int], str]] = {}
        self._code: dict[str, str] = {}

    def file(self, path: Path) -> str:
        if (path := path.absolute()) not in self._files:
            self._files[path] = _stamp(path), _digest(path)
        return self._files[path][1]

    def folder(self, path: Path) -> dict[str, str]:
        files = {file.relative_to(path): file for file in path.rglob("*") if file.is_file()}
        return {
            name.as_posix(): self.file(file)
            for name, file in files.items()
            if not any(part.startswith(".") for part in name.parts)
        }

    def code(self, module: str) -> str:
        if module not in self._code:
            files = imported_files(module)
            self._code[module] = key("code", {name: self.file(p) for name, p in files.items()})
            for path in files.values():
                if _stamp(path) != _AT_START.get(path):
                    raise _changed(path)
        return self._code[module]

    def plugin(self, function: Any) -> dict[str, str]:
        """Its file, the files beside it that it imports, and all else there but other modules."""
        folder = function.path.parent
        used = {path.name for path in imported_files(function.path.stem, folder).values()}
        files = (path.relative_to(folder) for path in folder.rglob("[!.]*") if path.is_file())
        return {
            name: self.file(folder / name)
            for name in (file.as_posix() for file in files if "__pycache__" not in file.parts)
            if name in used or "/" in name or not name.endswith((".py", ".md"))
        }

    def verify(self) -> None:
        """A late import or a queued job would store an edited file's result under the old key."""
        for path, (stamp, digest) in self._files.items():
            if not path.exists() or (_stamp(path) != stamp and _digest(path) != digest):
                raise _changed(path)


def _changed(path: Path) -> UserError:
    return UserError(
        f"{path} changed during the run; run it again. To edit while a run goes on, "
        "start it with `dvc exp run --temp`"
    )


def _stamp(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_size, status.st_mtime_ns


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return file_digest(file, "sha256").hexdigest()


# A module is imported some time before it is digested, and must not be edited in between.
_AT_START = {path: _stamp(path) for path in SOURCE.glob("svib/**/*.py") if path.is_file()}
