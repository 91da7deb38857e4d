"""The user's own objectives and attacks: a file each in the project's `plugins/`."""

import inspect
import sys
import time
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

from svib.errors import UserError

FOLDER = "plugins"


class Loaded(NamedTuple):
    """`modules` were first imported with it, from the moment `began`, and `late` in its calls."""

    module: ModuleType
    modules: list[str]
    began: int
    late: list[str]


@dataclass(frozen=True)
class Plugin:
    """Stands for a function, whose file is imported only once it is called."""

    path: Path
    name: str

    def __call__(self, *arguments: Any, **options: Any) -> Any:
        loaded, count = self.load(), len(sys.modules)
        result = getattr(loaded.module, self.name)(*arguments, **options)
        if len(sys.modules) > count:
            loaded.late.extend(list(sys.modules)[count:])
        return result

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


def plugins_of(project: Path) -> dict[str, dict[str, Plugin]]:
    """The context in which a project's params are validated."""
    files = sorted((project / FOLDER).absolute().glob("[!._]*.py"))
    return {name: {file.stem: Plugin(file, name) for file in files} for name in ("loss", "attack")}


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
