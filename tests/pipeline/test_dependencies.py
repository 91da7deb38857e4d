"""`dvc.yaml` against its source, and what the package may import."""

import re
import subprocess
import sys
import tomllib
from importlib.util import find_spec
from pathlib import Path

import grimp
from builders import ROOT

from svib.attacks import ATTACKS
from svib.objectives import OBJECTIVES
from svib.pipeline.dvc_yaml import pipeline_text
from svib.pipeline.params import load_params
from svib.store.syntax import with_packages


def test_dvc_yaml_is_what_the_stages_declare():
    expected = pipeline_text(load_params(ROOT / "params.yaml"), ROOT)
    assert (ROOT / "dvc.yaml").read_text("utf-8") == expected, "run `svib upgrade`"


def test_at_most_three_modules_lie_loose():
    assert len(list(ROOT.glob("src/svib/*.py"))) <= 3


WITHOUT_TORCH = """
import sys
import svib.pipeline.launch
from svib.attacks import ATTACKS
from svib.pipeline.params import load_params
for name in ATTACKS.modules:
    ATTACKS.find(name, {})
load_params()
assert not {"torch", "scipy", "matplotlib"} & sys.modules.keys()
import svib.evaluation.tables, svib.report.files
assert "torch" not in sys.modules
"""


def test_params_stages_tables_and_figures_need_no_torch():
    subprocess.run([sys.executable, "-c", WITHOUT_TORCH], cwd=ROOT, check=True)


def test_all_that_the_gpu_script_can_import_is_held_to_its_hosts_python():
    graph = grimp.build_graph("svib", cache_dir=None)
    tests = [ROOT / "tests" / name for name in ("conftest.py", "builders.py", "cuda/test_cuda.py")]
    starts = {name for file in tests for name in re.findall(r"from (svib\S+)", file.read_text())}
    starts |= {"svib", "svib.__main__", "svib.cli.bench", *graph.find_children("svib.bench")}
    starts |= {*ATTACKS.modules.values(), *OBJECTIVES.modules.values()}
    modules = starts.union(*map(graph.find_upstream_modules, starts))
    reached = {Path(find_spec(part).origin) for name in modules for part in with_packages(name)}
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["tool"]["ruff"]
    held = set()
    for pattern in settings["per-file-target-version"]:
        start, names, end = re.split("[{}]", pattern)
        held.update(path for name in names.split(",") for path in ROOT.glob(start + name + end))
    assert {*reached, *tests} - held == set()
