"""Following import statements, without running them."""

import ast
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from importlib.util import resolve_name
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[2]
# Messages, paths, validation and bookkeeping, which cannot change a result.
INERT = re.compile(r"svib\.(errors|layout|progress|config\.section|(store|work)\..+)")

type Locate = Callable[[str], Path | None]
"""From a module's name to its file, if that counts."""


def imported_files(module: str, source: Path = SOURCE) -> dict[str, Path]:
    """The file of `module` and of all that it imports from its package, at any depth."""
    package = module.partition(".")[0] + "."

    def locate(name: str) -> Path | None:
        path = source / f"{name.replace('.', '/')}.py"
        return path if name.startswith(package) and path.exists() else None

    return followed({module: source / f"{module.replace('.', '/')}.py"}, locate)


def followed(start: dict[str, Path], locate: Locate) -> dict[str, Path]:
    found, waiting = dict(start), list(start)
    while waiting:
        for name in imports(module := waiting.pop(), found[module]):
            # `from package import *` may name any of its modules.
            package = locate(name[:-2]) if name.endswith(".*") else None
            for each in submodules(name[:-2], package) if package else [name]:
                if each not in found and not INERT.fullmatch(each) and (path := locate(each)):
                    found[each] = path
                    waiting.append(each)
    return found


def imports(module: str, path: Path) -> Iterator[str]:
    """With the packages above each, and with names that may be no module."""
    package = module if path.name == "__init__.py" else module.rpartition(".")[0]
    for node in nodes(path):
        names = []
        if isinstance(node, ast.Import):
            names = [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            with suppress(ImportError):
                base = resolve_name("." * node.level + (node.module or ""), package)
                names = [f"{base}.{alias.name}" for alias in node.names]
        yield from (part for name in names for part in with_packages(name))


def with_packages(name: str) -> list[str]:
    return [name.rsplit(".", cut)[0] for cut in range(name.count(".") + 1)]


def submodules(module: str, path: Path) -> dict[str, Path]:
    inside = sorted(path.parent.glob("[!_.]*.py")) if path.name == "__init__.py" else []
    return {f"{module}.{file.stem}": file for file in inside}


def nodes(path: Path) -> list[ast.AST]:
    try:
        return list(ast.walk(ast.parse(path.read_bytes()))) if path.suffix == ".py" else []
    except SyntaxError:  # Python will say what is wrong with it, if it is ever run.
        return []
