"""`dvc.yaml` against what each stage really imports."""

import ast
import re
import subprocess
import sys
import tomllib

import pytest
from builders import ROOT
from ruamel.yaml import YAML

from svib.attacks import ATTACKS

STAGES = YAML(typ="safe").load(ROOT / "dvc.yaml")["stages"]
WORKING = [name for name in STAGES if name != "check"]
# Messages, paths, validation and bookkeeping, which cannot change a result.
INERT = {"errors.py", "progress.py", "layout.py", "config/section.py", "store", "work"}


def imported(path, found, skipped=INERT):
    """Add to `found` the package's files that `path` imports, at any depth."""
    nodes = [
        node for node in ast.walk(ast.parse(path.read_bytes())) if isinstance(node, ast.ImportFrom)
    ]
    modules = [
        name for n in nodes for name in (n.module, *(f"{n.module}.{a.name}" for a in n.names))
    ]
    for module in modules + (list(ATTACKS.values()) if path.name == "evaluator.py" else []):
        file = ROOT / "src" / f"{module.replace('.', '/')}.py"
        if file.exists() and file not in found and file.parent.name not in skipped:
            found.add(file)
            imported(file, found, skipped)
    return found


@pytest.mark.parametrize("stage", WORKING)
def test_a_stage_depends_on_the_code_it_imports_and_no_other(stage):
    exempt = {ROOT / "src/svib" / name for name in INERT}
    used = imported(ROOT / "stages" / f"{stage}.py", set()) - exempt
    declared = {ROOT / dep for dep in STAGES[stage]["deps"] if dep.startswith("src/")}
    assert f"stages/{stage}.py" in STAGES[stage]["deps"]
    assert {file for file in used if not {file, *file.parents} & declared} == set()
    # A stage gets its section's objects from `launch`, without importing their module.
    unused = {dep for dep in declared if not any(file.is_relative_to(dep) for file in used)}
    assert {dep for dep in unused if dep.parent.name != "config"} == set()


@pytest.mark.parametrize("stage", ["check", "prepare", "compare", "report"])
def test_stages_without_a_model_do_not_import_torch(stage):
    command = [sys.executable, "-X", "importtime", f"stages/{stage}.py"]
    errors = subprocess.run(command, cwd=ROOT, capture_output=True, text=True).stderr
    assert "usage: python" in errors
    assert "torch" not in [line.split()[-1] for line in errors.splitlines()]


def test_all_that_the_gpu_script_can_import_is_held_to_its_hosts_python():
    starts = ["tests/conftest.py", "tests/builders.py", "tests/cuda/test_cuda.py"]
    starts += [f"src/svib/{name}.py" for name in ("__init__", "__main__", "commands/bench")]
    reached = {*(ROOT / name for name in starts), *ROOT.glob("src/svib/bench/*.py")}
    for path in list(reached):
        imported(path, reached, skipped=())
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["tool"]["ruff"]
    held = set()
    for pattern in settings["per-file-target-version"]:
        start, names, end = re.split("[{}]", pattern)
        held.update(path for name in names.split(",") for path in ROOT.glob(start + name + end))
    assert reached - held == set()
