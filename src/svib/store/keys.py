"""Keys, and the digests of the files and code that go into them."""

import json
from collections.abc import Iterable
from hashlib import sha256
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from svib.core import BEGAN
from svib.core.errors import UserError
from svib.core.plugins import Plugin
from svib.store.code import SOURCE, Code
from svib.store.files import changed, digest, files, written_since
from svib.store.plugin_files import imported_with, plugin_files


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
        self._code: dict[object, Code] = {}
        self._plugins: dict[Plugin, dict[str, Path]] = {}

    def __getstate__(self) -> dict[str, Any]:
        """A worker only verifies."""
        return vars(self) | {"_code": {}}

    def file(self, path: Path) -> str:
        if (path := path.absolute()) not in self._files:
            self._files[path] = _stamp(path), digest(path)
        return self._files[path][1]

    def folder(self, path: Path) -> dict[str, str]:
        return {name: self.file(path / name) for name, _ in files(path)}

    def code(self, *roots: Any, without: tuple[str, ...] = ()) -> Code:
        """A root may also be a `Plugin`, which stands for the Python files that it reaches."""
        if (roots, without) not in self._code:
            files = (self._python_files(r) if isinstance(r, Plugin) else [r] for r in roots if r)
            code = self._code[roots, without] = Code(*chain(*files), without=without)
            self._watch((path for path in code.files if path.is_relative_to(SOURCE)), BEGAN)
        return self._code[roots, without]

    def plugin(self, plugin: Plugin) -> str:
        """Of its code, of ours that it uses, and of the other files that it may read."""
        files = self.reached(plugin).items()
        found = [(name, path.suffix == ".py" or self.file(path)) for name, path in files]
        return key("plugin", found, self.code(plugin).digest)

    def reached(self, plugin: Plugin) -> dict[str, Path]:
        """The user's files. It is imported first, since it may change where Python looks."""
        if plugin not in self._plugins:
            loaded = plugin.load()
            self._plugins[plugin] = plugin_files(plugin.path, loaded)
            self._watch(self._plugins[plugin].values(), loaded.began)
        return self._plugins[plugin]

    def _python_files(self, plugin: Plugin) -> list[Path]:
        return [path for path in self.reached(plugin).values() if path.suffix == ".py"]

    def _watch(self, paths: Iterable[Path], imported: int) -> None:
        for path in paths:
            self.file(path)
            if written_since(path, imported):
                raise changed(path)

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
