"""The results that commits, experiments and the workspace hold."""

import json
from collections.abc import Iterator
from fnmatch import fnmatchcase
from functools import partial
from io import BytesIO
from pathlib import Path, PurePosixPath
from typing import Any

import pandas as pd
from dvc.exceptions import DvcException
from dvc.scm import resolve_rev
from ruamel.yaml import YAML

from svib.core.errors import UserError, first_line
from svib.core.formats import read_records
from svib.core.paths import Layout, project_folder
from svib.core.records import groups_in
from svib.evaluation.measures import Margin, from_old_columns, from_rows
from svib.evaluation.revisions import Records
from svib.evaluation.scores import scores_of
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
            reported = [measure for measure in measures if measure.is_reported]
            margins = _margins(content(root / "reports" / task / "findings.json"))
            records = partial(_records, Path(repo.cache.local.path), stages, task)
            runs[task] = Run(name, table, *made, reported, margins, records)
    if not runs:
        raise UserError(
            f"{name} holds no results; run `dvc repro`, `git add --all` and `git commit`"
        )
    return runs


def _margins(findings: bytes | None) -> dict[str, Margin]:
    return {
        f["measure"]: Margin(
            f["margin"] / (abs(f["mean_b"]) if f["relative"] else 1), f["relative"]
        )
        for f in json.loads(findings or b"[]")
        if f["margin"]
    }


def _records(cache: Path, stages: dict[str, Any], task: str) -> Records:
    """From DVC's cache, by the digests in the revision's lock. Nothing is fetched."""
    paths = Layout(task)
    digests = {o["path"]: o["md5"] for stage in stages.values() for o in stage.get("outs", ())}

    def cached(digest: str) -> Path:
        return cache / digest[:2] / digest[2:]

    def inside(folder: Path) -> dict[str, Path]:
        digest = digests.get(folder.as_posix())
        listed = json.loads(cached(digest).read_bytes()) if digest else []
        return {file["relpath"]: cached(file["md5"]) for file in listed}

    try:
        clean = [cached(digests[paths.predictions.as_posix()])]
        clean += filter(None, [inside(paths.fresh).get(paths.fresh_predictions.name)])
        predictions = pd.concat(map(read_records, clean), ignore_index=True)
        attacks = read_records(inside(paths.attacks)["records.parquet"], without=["text"])
        return Records(scores_of(predictions, attacks), groups_in(inside(paths.splits)))
    except KeyError, FileNotFoundError, UserError:
        return Records()
