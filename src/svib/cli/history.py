"""The results that commits, experiments and the workspace hold."""

import json
from collections.abc import Iterator
from fnmatch import fnmatchcase
from io import BytesIO
from pathlib import PurePosixPath
from typing import Any

import pandas as pd
from dvc.exceptions import DvcException
from dvc.scm import resolve_rev
from ruamel.yaml import YAML

from svib.core.errors import UserError, first_line
from svib.core.paths import project_folder
from svib.evaluation.measures import from_old_columns, from_rows
from svib.evaluation.trials import Run, distinct

CURE = "name a commit, an experiment from `dvc exp list -A`, or workspace"


def read_side(repo: Any, text: str) -> dict[str, list[Run]]:
    """By task, for those that every revision has. `text` lists revisions with commas between
    them, and one with a `*` stands for the experiments whose names fit."""
    revisions = {name: at for part in text.split(",") for name, at in _named(repo, part.strip())}
    found = [_read_runs(repo, name, at) for name, at in revisions.items()]
    shared = (task for task in found[0] if all(task in runs for runs in found))
    return {task: distinct([runs[task] for runs in found]) for task in shared}


def _named(repo: Any, pattern: str) -> Iterator[tuple[str, str]]:
    if "*" not in pattern:
        yield pattern, pattern
        return
    listed = repo.experiments.ls(all_commits=True).values()
    fitting = sorted((n, at) for each in listed for n, at in each if fnmatchcase(n, pattern))
    if not fitting:
        raise UserError(f"no experiment's name fits {pattern}; {CURE}")
    for name, commit in fitting:
        # Experiments on different commits may have one name.
        twice = sum(name == other for other, _ in fitting) > 1
        yield f"{name} ({commit[:7]})" if twice else name, commit


def _read_runs(repo: Any, name: str, revision: str) -> dict[str, Run]:
    if revision == "workspace":
        tree, root = repo.fs.fs, PurePosixPath(project_folder().as_posix())
    else:
        try:
            tree = repo.scm.get_fs(resolve_rev(repo.scm, revision))
        except DvcException as error:
            raise UserError(f"{first_line(error)}; {CURE}") from None
        root = PurePosixPath("/", *repo.fs.relparts(repo.root_dir, repo.scm.root_dir))

    def content(path: PurePosixPath) -> bytes | None:
        return tree.cat_file(str(path)) if tree.isfile(str(path)) else None

    # The lock has what ran, where params.yaml may have been edited since.
    stages = YAML(typ="safe").load(content(root / "dvc.lock") or "stages: {}")["stages"]

    def section(stage: str, task: str, key: str) -> dict[str, Any]:
        params = stages.get(f"{stage}@{task}", {}).get("params", {}).get("params.yaml", {})
        return dict(params.get(f"tasks.{task}.{key}", {}))

    runs, reports = {}, str(root / "reports")
    listed = tree.ls(reports, detail=False) if tree.isdir(reports) else []
    for task in sorted(PurePosixPath(path).name for path in listed):
        if heads := content(root / "reports" / task / "heads.csv"):
            made = section("finetune", task, "backbone"), section("prepare", task, "data")
            table, rows = (
                pd.read_csv(BytesIO(heads)),
                content(root / "reports" / task / "measures.json"),
            )
            measures = from_rows(json.loads(rows)) if rows else from_old_columns(table)
            runs[task] = Run(name, table, *made, [m for m in measures if m.is_reported])
    if not runs:
        raise UserError(
            f"{name} holds no results; run `dvc repro`, `git add --all` and `git commit`"
        )
    return runs
