"""The files of code that a module of ours, or a plugin, can reach."""

import ast
import re
import sysconfig
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from importlib.metadata import distributions
from importlib.util import find_spec, resolve_name
from pathlib import Path

from svib.plugins import Loaded
from svib.store.files import files

SOURCE = Path(__file__).resolve().parents[2]
# Messages, paths, validation and bookkeeping, which cannot change a result.
INERT = re.compile(r"svib\.(errors|layout|progress|config\.section|(store|work)\..+)")
# With these, code can run a file that no import statement names.
DYNAMIC = {
    *("importlib", "pickle", "pkgutil", "pydoc", "runpy"),
    *("__import__", "eval", "exec", "open"),
}

type Locate = Callable[[str], Path | None]


def imported_files(module: str, source: Path = SOURCE) -> dict[str, Path]:
    """The file of `module` and of all that it imports from its package, at any depth."""
    package = module.partition(".")[0] + "."

    def locate(name: str) -> Path | None:
        path = source / f"{name.replace('.', '/')}.py"
        return path if name.startswith(package) and path.exists() else None

    return _followed({module: source / f"{module.replace('.', '/')}.py"}, locate)


def plugin_files(path: Path, loaded: Loaded) -> dict[str, Path]:
    """By names that hold wherever the project lies. They are the code that the plugin reaches,
    anywhere but in a library, and all in its folder that is neither a module nor a page."""
    folder = path.parent
    beside = {name: folder / name for name, _ in files(folder)}
    start = {path.stem: path}
    # Ours are left to the import statements, since a stage has loaded some already.
    start |= {n: p for n in loaded.modules if not _is_ours(n) and (p := _users_file(n))}
    code = _followed(start, _users_file)
    while dynamic := {
        name: file
        for name, file in _named_in_strings(code, beside).items()
        if file not in code.values()
    }:
        code = _followed(code | dynamic, _users_file)
    others = (n for n in beside if "/" in n or not n.endswith((".py", ".md")))
    return code | {f"/{name}": beside[name] for name in others}


def _followed(start: dict[str, Path], locate: Locate) -> dict[str, Path]:
    found, waiting = dict(start), list(start)
    while waiting:
        for name in _imports(module := waiting.pop(), found[module]):
            if name not in found and not INERT.fullmatch(name) and (path := locate(name)):
                found[name] = path
                waiting.append(name)
    return found


def _imports(module: str, path: Path) -> Iterator[str]:
    """With the packages above each, and with names that may be no module."""
    package = module if path.name == "__init__.py" else module.rpartition(".")[0]
    for node in _nodes(path):
        names = []
        if isinstance(node, ast.Import):
            names = [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            with suppress(ImportError):
                base = resolve_name("." * node.level + (node.module or ""), package)
                names = [f"{base}.{alias.name}" for alias in node.names]
                if node.names[0].name == "*" and (top := _users_file(base)):
                    names += [f"{base}.{file.stem}" for file in _submodules(top)]
        yield from (part for name in names for part in _with_packages(name))


def _with_packages(name: str) -> list[str]:
    return [name.rsplit(".", cut)[0] for cut in range(name.count(".") + 1)]


def _submodules(path: Path) -> list[Path]:
    return sorted(path.parent.glob("*.py")) if path.name == "__init__.py" else []


def _nodes(path: Path) -> Iterator[ast.AST]:
    try:
        return ast.walk(ast.parse(path.read_bytes()))
    except SyntaxError, ValueError:  # It is compiled, or Python will say what is wrong with it.
        return iter(())


def _named_in_strings(code: dict[str, Path], beside: dict[str, Path]) -> dict[str, Path]:
    """What the user's code may run without an import statement: any module beside the plugin or
    in its own package, and the modules and files that its strings name."""
    found: dict[str, Path] = {}
    for module, path in code.items():
        nodes = [] if _is_ours(module) else list(_nodes(path))
        used = {node.id for node in nodes if isinstance(node, ast.Name)}
        if not nodes or DYNAMIC.isdisjoint({*used, *_imports(module, path)}):
            continue
        found |= {n[:-3].replace("/", "."): p for n, p in beside.items() if p.suffix == ".py"}
        found |= {f"{module}.{file.stem}": file for file in _submodules(path)}
        strings = (node.value for node in nodes if isinstance(node, ast.Constant))
        for text in (s for s in strings if isinstance(s, str) and re.fullmatch(r"[\w ./:-]+", s)):
            if text.endswith(".py"):
                places = (place / text for place in (path.parent, path.parents[1], Path.cwd()))
                found |= {f"{n}:{text}": p for n, p in enumerate(places) if p.is_file()}
            else:
                found |= {n: p for n in _with_packages(text) if (p := _users_file(n))}
    return found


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
    path = next((place for place in places if place.is_file()), None)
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
