"""What DVC calls: `python stages/run.py STAGE TASK`. The stages are in `svib.pipeline.stages`."""

import os
import sys
from importlib.metadata import distributions
from pathlib import Path

# A queued experiment runs in a copy of the project. It must use that copy's code, where an
# editable install would hand it the workspace's.
sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "src"))
# PyTorch's idle threads would otherwise spin for milliseconds, and two experiments on the same
# cores would each take over ten times as long.
os.environ.setdefault("GOMP_SPINCOUNT", "2000")

# A project from `svib init` has no src/. Its dvc.yaml is then for the svib that wrote it.
if (stamp := Path(__file__).with_name("version.txt")).exists():
    written = stamp.read_text("utf-8").strip()
    if not (installed := [found.version for found in distributions(name="svib")]):
        sys.exit(f"{sys.executable} has no svib; activate the environment that has it")
    if installed[0] != written:
        sys.exit(
            f"svib {written} wrote this project, and {installed[0]} is installed; "
            "run `svib upgrade`"
        )

from svib.pipeline.launch import launch

launch(sys.argv[1:])
