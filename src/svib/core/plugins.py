"""Finding an objective or an attack by name: in the package, or in the project's `plugins/`."""

import inspect
import re
import sys
import time
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

from svib.core.errors import UserError

FOLDER = "plugins"


class Loaded(NamedTuple):
    """`modules` were first imported with it, from the moment `began`, and `late` in its calls."""

    module: ModuleType
    modules: list[str]
    began: int
    late: list[str]


@dataclass(frozen=True)
class Plugin:
    """A file in `plugins/`. Calling it calls its function `name`, and only that imports it."""

    path: Path
    name: str = ""

    def __call__(self, *arguments: Any, **options: Any) -> Any:
        loaded, count = self.load(), len(sys.modules)
        result = getattr(loaded.module, self.name)(*arguments, **options)
        if len(sys.modules) > count:
            loaded.late.extend(list(sys.modules)[count:])
        return result

    def __setstate__(self, state: dict[str, Any]) -> None:
        # A worker must have imported the file before it unpickles the classes in it.
        vars(self).update(state)
        self.load()

    def load(self) -> Loaded:
        return _imported(self.path)

    def check(self, arguments: list[str], options: Mapping[str, Any]) -> None:
        """Stop unless the function is there, and takes `arguments` and then `options` by name."""
        where = f"{FOLDER}/{self.path.name}"
        wanted = f"{self.name}({', '.join([*arguments, *options])})"
        if not callable(function := getattr(self.load().module, self.name, None)):
            raise UserError(f"{where} has no function {self.name}; define {wanted}")
        try:
            inspect.signature(function).bind(*arguments, **options)
        except TypeError as error:
            raise UserError(
                f"{where} cannot be called as {wanted} ({error}); change it or the params"
            ) from None


@dataclass(frozen=True)
class Registry:
    """Modules by name. Each defines `symbol`. So may a plugin, or else the function `function`."""

    symbol: str
    function: str
    modules: dict[str, str]

    def find(self, name: str, plugins: Mapping[str, Any]) -> Any:
        """The definition or the function, or None. A Python call's `plugins` are those already."""
        if name in self.modules and name in plugins:
            raise ValueError(f"{name} is built in, and a plugin too; rename the plugin")
        if name in self.modules:
            return getattr(import_module(self.modules[name]), self.symbol)
        if not isinstance(plugin := plugins.get(name), Plugin):
            return plugin
        if re.search(rb"(?m)^%b\b" % self.symbol.encode(), plugin.path.read_bytes()):
            found = getattr(plugin.load().module, self.symbol, None)
            kinds = (found if isinstance(found, type) else type(found)).__mro__
            if any(kind.__module__.startswith("svib.") for kind in kinds):
                return found
        return Plugin(plugin.path, self.function)


def plugins_of(project: Path) -> dict[str, Plugin]:
    files = sorted((project / FOLDER).absolute().glob("[!._]*.py"))
    return {file.stem: Plugin(file) for file in files}


@cache
def _imported(path: Path) -> Loaded:
    spec = spec_from_file_location(f"svib_plugin_{path.stem}", path)
    assert spec
    assert spec.loader
    module = sys.modules[spec.name] = module_from_spec(spec)
    sys.path.append(str(path.parent))  # Last, so that no file here hides a library.
    # Bytecode would change the folder that DVC watches, and can outlive a quick edit.
    sys.dont_write_bytecode = True
    before, began = set(sys.modules), time.time_ns()
    spec.loader.exec_module(module)
    return Loaded(module, sorted(sys.modules.keys() - before), began, [])
