"""Keys, and the digests of the files and code that go into them."""

import json
from hashlib import sha256
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from svib import BEGAN
from svib.errors import UserError
from svib.store.files import changed, digest, files, written_since
from svib.store.imports import imported_files
from svib.store.reach import imported_with, plugin_files


def key(kind: str, *parts: Any) -> str:
    """`parts` hold, as JSON values, all that the result depends on."""
    text = json.dumps(parts, sort_keys=True)
    return f"{kind}/{sha256(text.encode()).hexdigest()[:32]}"


def array_digest(array: NDArray[Any]) -> str:
    if array.dtype == object:
        return sha256(json.dumps(list(array)).encode()).hexdigest()
    whole = sha256(f"{array.dtype} {array.shape}".encode())
    whole.update(np.ascontiguousarray(array).data)
    return whole.hexdigest()


class Fingerprints:
    """Digests files once, and can tell later whether they are still the same."""

    def __init__(self) -> None:
        self._files: dict[Path, tuple[tuple[int, int], str]] = {}
        self._code: dict[str, str] = {}
        self._plugins: dict[Any, dict[str, Path]] = {}

    def file(self, path: Path) -> str:
        if (path := path.absolute()) not in self._files:
            self._files[path] = _stamp(path), digest(path)
        return self._files[path][1]

    def folder(self, path: Path) -> dict[str, str]:
        return {name: self.file(path / name) for name, _ in files(path)}

    def code(self, module: str) -> str:
        if module not in self._code:
            found = imported_files(module)
            self._code[module] = key("code", {name: self.file(p) for name, p in found.items()})
            for path in found.values():
                if written_since(path, BEGAN):
                    raise changed(path)
        return self._code[module]

    def plugin(self, function: Any) -> str:
        found = {name: self.file(path) for name, path in self.reached(function).items()}
        return key("plugin", function.path.stem, found)

    def reached(self, function: Any) -> dict[str, Path]:
        """The files of a plugin. It is imported first, since it may change where Python looks."""
        if function not in self._plugins:
            loaded = function.load()
            self._plugins[function] = plugin_files(function.path, loaded)
            for path in self._plugins[function].values():
                self.file(path)
                if written_since(path, loaded.began):
                    raise changed(path)
        return self._plugins[function]

    def verify(self) -> None:
        """A late import or a queued job would store an edited file's result under the old key.
        One that is as it was may have been otherwise when it was read."""
        for path, (stamp, _) in self._files.items():
            if not path.exists() or _stamp(path) != stamp:
                raise changed(path)
        for plugin, reached in self._plugins.items():
            if not (late := (loaded := plugin.load()).late):
                continue
            for path in imported_with(loaded._replace(modules=late)).values():
                if path not in reached.values():
                    raise UserError(
                        f"{plugin.path} finds {path} only once it is called, so an edit there "
                        "would go unnoticed; import it at the top of the plugin"
                    )
            late.clear()


def _stamp(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_size, status.st_mtime_ns
