"""Python files as syntax trees, without the text that is only for people."""

import ast
from contextlib import suppress
from importlib.util import resolve_name
from pathlib import Path
from typing import Any, cast


def parsed(path: Path) -> ast.Module | None:
    """None for a syntax error, which Python will name if the file is ever run."""
    try:
        return cast(ast.Module, _WithoutProse().visit(ast.parse(path.read_bytes())))
    except SyntaxError:
        return None


class _WithoutProse(ast.NodeTransformer):
    def visit_Expr(self, node: ast.Expr) -> Any:
        return None if isinstance(node.value, ast.Constant) else self.generic_visit(node)

    def visit_Raise(self, node: ast.Raise) -> Any:
        if isinstance(node.exc, ast.Call) and ast.unparse(node.exc.func).endswith("Error"):
            node.exc = node.exc.func
        return node

    def visit_Call(self, node: ast.Call) -> Any:
        name = getattr(node.func, "id", "")
        files = [ast.unparse(option.value) for option in node.keywords if option.arg == "file"]
        if name == "progress" or (name == "print" and files in ([], ["sys.stderr"])):
            node.args = [*map(_blanked, node.args)]
        return self.generic_visit(node)

    def visit_FunctionDef(self, node: ast.FunctionDef) -> Any:
        """A local string that nothing reads any more was part of a message."""
        inside = list(ast.walk(self.generic_visit(node)))
        if any(isinstance(each, ast.Global | ast.Nonlocal | ast.ClassDef) for each in inside):
            return node
        read = {n.id for n in inside if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Load)}
        for each in (each for each in inside if isinstance(each, ast.Assign)):
            if all(isinstance(name, ast.Name) and name.id not in read for name in each.targets):
                each.value = _blanked(each.value)
        return node


def _blanked(node: ast.expr) -> ast.expr:
    """A string without its words. What it computes stays."""
    if isinstance(node, ast.JoinedStr):
        return ast.JoinedStr([part for part in node.values if not isinstance(part, ast.Constant)])
    return ast.JoinedStr([]) if isinstance(getattr(node, "value", None), str) else node


def bindings(module: str, path: Path, tree: ast.AST) -> dict[str, list[str]]:
    """The dotted names that each imported name may stand for, wherever it is imported."""
    package = module if path.name == "__init__.py" else module.rpartition(".")[0]
    found: dict[str, list[str]] = {}
    for node in ast.walk(tree):
        for alias in node.names if isinstance(node, ast.Import | ast.ImportFrom) else ():
            name = target = alias.name
            if isinstance(node, ast.ImportFrom):
                with suppress(ImportError):
                    base = resolve_name("." * node.level + (node.module or ""), package)
                    target = f"{base}.{name}"
            elif not alias.asname and "." in name:  # `import a.b` binds a.
                found.setdefault(top := name.partition(".")[0], []).append(top)
            found.setdefault(alias.asname or name, []).append(target)
    return found


def with_packages(name: str) -> list[str]:
    return [name.rsplit(".", cut)[0] for cut in range(name.count(".") + 1)]
