"""Planning and running a project. Each call has a process of its own, so that it sees the code as
it is now, and leaves the caller's PyTorch settings alone."""

import json
import os
import subprocess
import sys
from collections import deque
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from svib.api.results import Results, load_results
from svib.core.errors import UserError
from svib.core.section import choices
from svib.pipeline.params import load_params


def plan(tasks: str | Sequence[str] = (), *, root: str | Path = ".") -> pd.DataFrame:
    """The rows of `svib plan`, for `tasks` or else for those in `run`."""
    names = [tasks] if isinstance(tasks, str) else tasks
    process = _start(root, ["svib", "plan", "--json", "--", *names], subprocess.PIPE)
    rows, errors = process.communicate()
    if process.returncode:
        raise UserError(errors.strip().splitlines()[-1])
    return pd.DataFrame(json.loads(rows))


def run(task: str, *, root: str | Path = ".") -> Results:
    """Bring a task of `run` up to date, as `dvc repro` does, and load its results."""
    if task not in (known := load_params(Path(root, "params.yaml")).run):
        raise UserError(
            f"params.yaml does not list {task} in run; add it, or {choices(task, known)}"
        )
    with _start(root, ["dvc", "repro", f"report@{task}"], subprocess.STDOUT) as process:
        assert process.stdout
        last: deque[str] = deque(maxlen=2)
        for line in process.stdout:  # A notebook shows only what Python prints.
            print(line, end="")
            last += line.strip().splitlines()
    if process.returncode:
        raise UserError(" ".join(last))
    return load_results(task, root=root)


def _start(root: str | Path, arguments: list[str], errors: int) -> "subprocess.Popen[str]":
    # DVC finds the stages' Python on the PATH.
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", "")])
    if not Path(root, "params.yaml").exists():
        raise UserError(f"{root} has no params.yaml; give a project's folder as root")
    command, variables = [sys.executable, "-m", *arguments], os.environ | {"PATH": path}
    return subprocess.Popen(
        command, cwd=root, env=variables, text=True, stdout=subprocess.PIPE, stderr=errors
    )
