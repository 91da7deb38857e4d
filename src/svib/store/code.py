"""The code that a result depends on: every definition that its function can reach by name.

The source is read and never run. What cannot change a result is left out: comments, layout,
messages, the file that a definition lies in, and what no reached code reads of a params section.
"""

import ast
import copy
import re
from collections import deque
from collections.abc import Collection, Iterator
from functools import cache
from hashlib import sha256
from itertools import chain
from pathlib import Path
from typing import Any

from svib.core.section import Section
from svib.store.syntax import bindings, parsed, with_packages

SOURCE = Path(__file__).resolve().parents[2]
# Paths and bookkeeping.
INERT = re.compile(
    r"svib\.(core\.(errors|paths|plugins|progress)|pipeline\.stage|(store|pipeline\.executors)\..+)"
)


class Module:
    """`imports` has what each name stands for. `effects` run on import and define no plain name."""

    def __init__(self, name: str, path: Path) -> None:
        self.name, self.path = name, path
        self.tree = tree = parsed(path)
        self.imports = {} if tree is None else bindings(name, path, tree)
        self.definitions: dict[str, list[ast.stmt]] = {}
        self.effects: list[ast.stmt] = []
        for node in tree.body if tree else ():
            for defined in (names := _defined(node)):
                self.definitions.setdefault(defined, []).append(node)
            if not (names or isinstance(node, ast.Import | ast.ImportFrom)):
                self.effects.append(node)


class Code:
    """All that `roots` reach. A root is a function or class of ours, the dotted name of one or of
    a module, or a file of the user's. The modules `without` are known not to run."""

    def __init__(self, *roots: Any, without: Collection[str] = (), source: Path = SOURCE) -> None:
        self._source, self._without = source, without
        self._order: dict[ast.stmt, int] = {}
        self._waiting: deque[tuple[Module, ast.stmt]] = deque()
        self._members: list[tuple[Module, ast.stmt, int]] = []
        self._entered: set[Module] = set()
        self._attributes: set[str] = set()
        self._file = cache(self._open)
        self.reached: list[tuple[Path, ast.stmt]] = []
        # Definitions refer to each other by number, so that it does not matter where they lie.
        parts: list[Any] = [[self._root(root) for root in roots]]
        while self._waiting:
            parts.append(self._describe(*self._waiting.popleft()))
            if not self._waiting:
                parts.append(self._read_members())
        self.digest = sha256(repr(parts).encode()).hexdigest()
        self.files = sorted({path for path, _ in self.reached})

    def settings(self, section: Section, *unused: str) -> dict[str, Any]:
        """Its values, without the defaults that this code never reads."""
        given, values = section.model_dump(exclude_defaults=True), section.model_dump()
        return {
            name: self.settings(v) if isinstance(v := getattr(section, name), Section) else value
            for name, value in values.items()
            if name not in unused and (name in given or {name, "model_dump"} & self._attributes)
        }

    def _root(self, root: Any) -> list[Any]:
        if isinstance(root, Path):  # All of it counts, with its order and its imports.
            self._enter(module := _module(root.stem, root, root.read_bytes()))
            numbers = [self._add(*found) for found in _everything(module)]
            return [module.tree and ast.dump(module.tree), *numbers]
        name = root if isinstance(root, str) else f"{root.__module__}.{root.__qualname__}"
        return [self._add(*found) for found in self._lookup(name)]

    def _split(self, name: str) -> tuple[Module | None, list[str]]:
        """The module of ours that a dotted name starts with, and the rest."""
        for start in with_packages(name) if name.partition(".")[0] == "svib" else ():
            if INERT.fullmatch(start) or start in self._without:
                break
            if module := self._file(start):
                return module, name[len(start) + 1 :].split(".")
        return None, []

    def _open(self, name: str) -> Module | None:
        stem = self._source.joinpath(*name.split("."))
        path = next(filter(Path.is_file, (stem / "__init__.py", stem.with_suffix(".py"))), None)
        return _module(name, path, path.read_bytes()) if path else None

    def _lookup(self, name: str) -> Iterator[tuple[Module, ast.stmt]]:
        module, rest = self._split(name)
        if module and rest[0] in ("", "*"):
            yield from _everything(module)
            for other in module.imports.values() if rest == ["*"] or module.name == "svib" else ():
                yield from chain.from_iterable(map(self._lookup, other))
        elif module:
            yield from self._meanings(module, rest)

    def _meanings(self, module: Module, parts: list[str]) -> Iterator[tuple[Module, ast.stmt]]:
        """Of a name in `module`, with the attributes that follow it."""
        yield from ((module, node) for node in module.definitions.get(parts[0], ()))
        for target in module.imports.get(parts[0], ()):
            yield from self._lookup(".".join([target, *parts[1:]]))

    def _add(self, module: Module, node: ast.stmt) -> int:
        if node not in self._order:
            self._order[node] = len(self._order)
            self._waiting.append((module, node))
            self._enter(module)
        return self._order[node]

    def _enter(self, module: Module) -> None:
        """What runs when it is imported: there, in its packages and in what it imports."""
        if module in self._entered:
            return
        self._entered.add(module)
        names = [*with_packages(module.name), *chain.from_iterable(module.imports.values())]
        for other in filter(None, [module, *(self._split(name)[0] for name in names)]):
            for node in other.effects:
                self._add(other, node)
        for name in module.imports.get("*", ()):
            self._root(name)
        # A decorator of ours may put its function into a table.
        for _, node in _everything(module):
            decorators = (_uses(d)[0] for d in getattr(node, "decorator_list", ()))
            if any(next(self._meanings(module, p), None) for used in decorators for p in used):
                self._add(module, node)

    def _describe(self, module: Module, node: ast.stmt) -> list[Any]:
        if isinstance(node, ast.ClassDef) and self._is_section(module, node):
            members = (member for member in node.body if _is_behaviour(member))
            self._members += [(module, member, self._order[node]) for member in members]
            node = copy.replace(node, body=[])
        self.reached.append((module.path, node))
        chains, attributes, strings = _uses(node)
        self._attributes |= attributes
        found = [found for parts in chains for found in self._meanings(module, parts)]
        # A registry names its modules in strings.
        found += [f for text in strings if text.startswith("svib.") for f in self._lookup(text)]
        imported = (target for parts in chains for target in module.imports.get(parts[0], ()))
        libraries = sorted({name for name in imported if name.partition(".")[0] != "svib"})
        return [ast.dump(node), [self._add(*each) for each in found], libraries]

    def _read_members(self) -> list[tuple[int, int]]:
        """The methods and constants of sections whose names the code so far has used."""
        return [
            (owner, self._add(module, member))
            for module, member, owner in self._members
            if member not in self._order
            and any(n in self._attributes or n.startswith("__") for n in _defined(member))
        ]

    def _is_section(self, module: Module, node: ast.stmt) -> bool:
        bases = (parts for base in getattr(node, "bases", ()) for parts in _uses(base)[0])
        return (module.name, _defined(node)) == (Section.__module__, ["Section"]) or any(
            self._is_section(*found) for parts in bases for found in self._meanings(module, parts)
        )


@cache
def _module(name: str, path: Path, content: bytes) -> Module:
    return Module(name, path)


def _everything(module: Module) -> list[tuple[Module, ast.stmt]]:
    return [(module, node) for node in chain(*module.definitions.values(), module.effects)]


def _defined(node: ast.stmt) -> list[str]:
    if isinstance(node, ast.FunctionDef | ast.ClassDef):
        return [node.name]
    if not isinstance(node, ast.Assign | ast.AnnAssign | ast.TypeAlias):
        return []
    targets = getattr(node, "targets", None) or [getattr(node, "target", None) or node.name]  # type: ignore[union-attr]
    parts = [part for target in targets for part in getattr(target, "elts", [target])]
    return [p.id for p in parts] if all(isinstance(p, ast.Name) for p in parts) else []


def _is_behaviour(member: ast.stmt) -> bool:
    """As opposed to a key of the section, whose value `settings` gives."""
    return not isinstance(member, ast.AnnAssign) or "ClassVar" in ast.unparse(member.annotation)


@cache
def _uses(node: ast.AST) -> tuple[list[list[str]], set[str], list[str]]:
    """The dotted names in it, the attributes that it reads, and its strings."""
    chains, attributes, strings, inner = [], set(), [], set()
    for each in ast.walk(node):
        if isinstance(each, ast.Constant) and isinstance(each.value, str):
            strings.append(each.value)
        elif isinstance(each, ast.Call) and getattr(each.func, "id", "") in ("getattr", "hasattr"):
            attributes.add(getattr(each.args[1], "value", ""))
        elif isinstance(each, ast.Attribute | ast.Name) and each not in inner:
            parts: list[str] = []
            while isinstance(each, ast.Attribute):
                parts.insert(0, each.attr)
                each = each.value
                inner.add(each)
            attributes.update(parts)
            chains += [[each.id, *parts]] if isinstance(each, ast.Name) else []
    return chains, attributes, strings
