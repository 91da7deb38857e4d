"""The files that a plugin's results can depend on. `docs/python.md` states the rules."""

import ast
import re
import sysconfig
from collections.abc import Iterator
from functools import cache
from importlib.metadata import distributions
from importlib.util import find_spec
from os.path import isfile
from pathlib import Path

from svib.core.plugins import Loaded
from svib.store.files import files, written_since
from svib.store.syntax import bindings, parsed, with_packages

# With these, code can run a file that no import statement names.
DYNAMIC = {"importlib", "pickle", "pkgutil", "pydoc", "runpy", "__import__", "eval", "exec"}
# Code that calls these may name its own log, which would change at every run.
WRITING = re.compile(r"(write|save|dump|to_(csv|json|parquet)|touch|basicConfig).*")


def plugin_files(path: Path, loaded: Loaded) -> dict[str, Path]:
    """By names that hold wherever the project lies."""
    beside = {name: path.parent / name for name, _ in files(path.parent)}
    found = _followed({path.stem: path})
    while more := {
        # A name may be taken, as by a plugin that is called like another module.
        f"{len(found)}:{name}" if name in found else name: file
        for name, file in _without_import(found, beside, loaded)
        if file not in found.values()
    }:
        found = _followed(found | more)
    others = (name for name in beside if "/" in name or not name.endswith((".py", ".md")))
    return found | {f"/{name}": beside[name] for name in others}


def imported_with(loaded: Loaded) -> dict[str, Path]:
    """The user's modules that were really imported, less those that a library wrote just now."""
    found = {name: _users_file(name) for name in loaded.modules if not _is_ours(name)}
    return {n: path for n, path in found.items() if path and not written_since(path, loaded.began)}


def _without_import(
    code: dict[str, Path], beside: dict[str, Path], loaded: Loaded
) -> Iterator[tuple[str, Path]]:
    """What the user's code may read or run though no import statement names it."""
    for module, path in code.items():
        tree = list(ast.walk(root)) if (root := _tree(module, path)) else []
        names = {node.id for node in tree if isinstance(node, ast.Name)}
        called = names | {node.attr for node in tree if isinstance(node, ast.Attribute)}
        values = (node.value for node in tree if isinstance(node, ast.Constant))
        strings = [value for value in values if isinstance(value, str)]
        only_reads = not any(map(WRITING.fullmatch, called)) and not {"a", "w"} & set(strings)
        for text in (s for s in strings if s.endswith(".py") or (only_reads and "." in s)):
            places = (place / text for place in (path.parent, path.parent.parent, Path.cwd()))
            yield from ((f"{n}:{text}", file) for n, file in enumerate(places) if isfile(file))
        if tree and not DYNAMIC.isdisjoint({*names, *_imports(module, path)}):
            modules = (name for name in beside if name.endswith(".py"))
            yield from ((name[:-3].replace("/", "."), beside[name]) for name in modules)
            yield from (_submodules(module, path) | imported_with(loaded)).items()
            named = (
                part for s in strings if re.fullmatch(r"[\w.]+", s) for part in with_packages(s)
            )
            yield from ((name, file) for name in named if (file := _users_file(name)))


def _followed(start: dict[str, Path]) -> dict[str, Path]:
    """With the user's files that they import, at any depth. `Code` follows them into ours."""
    found, waiting = dict(start), list(start)
    while waiting:
        for name in _imports(module := waiting.pop(), found[module]):
            # `from package import *` may name any of its modules.
            package = _users_file(name[:-2]) if name.endswith(".*") else None
            for each in _submodules(name[:-2], package) if package else [name]:
                if each not in found and not _is_ours(each) and (path := _users_file(each)):
                    found[each] = path
                    waiting.append(each)
    return found


def _tree(module: str, path: Path) -> ast.Module | None:
    return parsed(path) if path.suffix == ".py" and not _is_ours(module) else None


def _imports(module: str, path: Path) -> list[str]:
    """With the packages above each, and with names that may be no module."""
    names = bindings(module, path, tree).values() if (tree := _tree(module, path)) else ()
    return [part for targets in names for name in targets for part in with_packages(name)]


def _submodules(module: str, path: Path) -> dict[str, Path]:
    inside = sorted(path.parent.glob("[!_.]*.py")) if path.name == "__init__.py" else []
    return {f"{module}.{file.stem}": file for file in inside}


def _is_ours(name: str) -> bool:
    return name.partition(".")[0] == "svib"


def _users_file(name: str) -> Path | None:
    """Of the module `name`, without importing it. None for a library from a package index."""
    top, *parts = name.split(".")
    try:
        spec = find_spec(top) if top.isidentifier() else None
    except ValueError:
        return None
    if spec is None or not (parts or spec.has_location):
        return None
    places = [Path(str(spec.origin))]
    if parts:
        stems = (Path(folder, *parts) for folder in spec.submodule_search_locations or ())
        places = [file for stem in stems for file in (stem / "__init__.py", Path(f"{stem}.py"))]
    path = next(filter(isfile, places), None)
    return path if path and (_is_ours(name) or not _is_library(path)) else None


def _is_library(path: Path) -> bool:
    installed = {"site-packages", "dist-packages"} & set(path.parts)
    standard = path.is_relative_to(sysconfig.get_path("stdlib"))
    return bool(installed or standard) and path not in _installed_from_folders()


@cache
def _installed_from_folders() -> set[Path]:
    """Or from repositories. Their versions say nothing of their code."""
    direct = (found for found in distributions() if found.read_text("direct_url.json"))
    return {Path(str(file.locate())) for found in direct for file in found.files or ()}
