"""The user's own objectives and attacks: a file each in the project's `plugins/`."""

import inspect
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import Any
from unittest.mock import patch

from svib.errors import UserError

FOLDER = "plugins"


@dataclass(frozen=True)
class Plugin:
    """Stands for a function, whose file is imported only once it is called."""

    path: Path
    name: str

    def __call__(self, *arguments: Any, **options: Any) -> Any:
        return getattr(_imported(self.path), self.name)(*arguments, **options)

    def check(self, arguments: list[str], options: Mapping[str, Any]) -> None:
        """Stop unless the function is there, and takes `arguments` and then `options` by name."""
        where = f"{FOLDER}/{self.path.name}"
        wanted = f"{self.name}({', '.join([*arguments, *options])})"
        if not callable(function := getattr(_imported(self.path), self.name, None)):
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
def _imported(path: Path) -> ModuleType:
    spec = spec_from_file_location(f"svib_plugin_{path.stem}", path)
    assert spec
    assert spec.loader
    module = sys.modules[spec.name] = module_from_spec(spec)
    sys.path.append(str(path.parent))  # Last, so that no file here hides a library.
    # Bytecode would change the folder that DVC watches, and can outlive a quick edit.
    with patch.object(sys, "dont_write_bytecode", True):
        spec.loader.exec_module(module)
    return module
