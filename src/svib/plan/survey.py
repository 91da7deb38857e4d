"""What a run of a task would compute. The steps are asked for their keys, and compute nothing."""

import json
import subprocess
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from svib.attacks.evaluator import attacked_rows
from svib.config.executor import Placement
from svib.config.params import Task
from svib.data.examples import Dataset
from svib.heads.objectives import HeadSpec
from svib.heads.stored import head_file
from svib.layout import PRETRAINED, Layout
from svib.steps.attack import Campaign, Request
from svib.steps.extract import find_shards, join_shards
from svib.steps.finetune import tune
from svib.steps.prepare import prepare
from svib.steps.requests import on_test, on_validation
from svib.steps.train import export_heads, head_keys
from svib.store.entries import Store, is_bypassed, store_folder
from svib.store.needs import Needs
from svib.watching import READS, Watch
from svib.work.runner import Runner
from svib.work.units import Site, Unit

STAGES = ("prepare", "finetune", "extract", "train", "attack", "compare", "report")
OUTPUTS = {"prepare": "splits", "finetune": "backbone", "extract": "features", "train": "heads"}


class Demand(NamedTuple):
    """A request's results: one for each head, variant and example."""

    request: Request
    examples: int
    total: int
    missing: int


@dataclass(frozen=True)
class Survey:
    """`current` are the stages that DVC would skip. The last four fields say what is missing."""

    dataset: Dataset
    current: list[str]
    tuning: bool
    features: int
    heads: list[HeadSpec]
    attacks: list[Demand]


class Pending(Exception):
    """A step came to work that the store lacks."""


class DryRunner(Runner):
    def run(self, units: Iterable[Unit[Any]]) -> None:
        if list(units):
            raise Pending

    def export(self, key: str, path: Path) -> None:
        path.symlink_to(self.store.files(key)[0])


def changed_stages() -> set[str] | None:
    """None if DVC cannot say, as while it runs."""
    done = subprocess.run([sys.executable, "-m", "dvc", "status", "--json"], capture_output=True)
    return None if done.returncode else set(json.loads(done.stdout))


def survey(name: str, task: Task, watch: Watch, changed: set[str] | None, scratch: Path) -> Survey:
    """In the project's folder. Outputs that DVC would write again go below `scratch`."""
    paths, aside = Layout(name), Layout(name, scratch)
    current = _current(name, watch, changed)
    for stage, output in OUTPUTS.items():
        if stage not in current:
            setattr(paths, output, getattr(aside, output))
    store = Store(scratch / "store" if is_bypassed() else store_folder(Path()))
    site = Site("plan", store, "cpu", watch.fingerprints)

    def runner(stage: str) -> Runner:
        return DryRunner(
            site, Placement(), Needs(Store(scratch), Path(), stage), paths.work / stage
        )

    where = f"params.yaml: tasks.{name}"
    if "prepare" not in current:
        prepare(task.data, f"{where}.data")[0].save(paths.splits)
    dataset, grid = site.once(Dataset.load, paths.splits), task.grid.heads()
    try:
        if "finetune" not in current:
            tune(runner("finetune"), paths, task.backbone, f"{where}.backbone")
    except Pending:
        features = sum(map(len, dataset.splits.values()))
        requests = _requests(task, paths, dataset, [PRETRAINED], grid)
        return Survey(dataset, current, True, features, grid, _demands(requests, dataset))

    features, trainable = 0, True
    if "extract" not in current:
        keys, shards = find_shards(runner("extract"), paths)
        features = sum(len(dataset.splits[split][rows]) for split, rows, _ in shards.values())
        if trainable := shards.keys().isdisjoint(keys["train"]):
            join_shards(runner("extract"), paths, {"train": keys["train"]})

    own = head_file(paths.backbone, PRETRAINED)
    untrained: list[HeadSpec] = []
    if "train" not in current:
        heads = head_keys(runner("train"), paths, grid, task.head, task.train) if trainable else {}
        missing = runner("train").missing("heads", heads)
        untrained = list(missing.values()) if trainable else grid
        export_heads(runner("train"), paths, {k: h for k, h in heads.items() if k not in missing})
        if own.exists():
            head_file(paths.heads, PRETRAINED).symlink_to(own.resolve())
    sound = [h for h in grid if h in untrained or head_file(paths.heads, h.name).exists()]
    requests = _requests(task, paths, dataset, [PRETRAINED] * own.exists(), sound)
    demands = _demands(requests, dataset)
    if "attack" in current:
        demands = [demand._replace(missing=0) for demand in demands]
    else:
        campaign, new = Campaign(runner("attack"), paths), {head.name for head in untrained}
        demands = [_less_stored(demand, campaign, new) for demand in demands]
    return Survey(dataset, current, False, features, untrained, demands)


def _current(name: str, watch: Watch, changed: set[str] | None) -> list[str]:
    def is_current(stage: str) -> bool:
        skipped = changed is not None and f"{stage}@{name}" not in changed
        return skipped and (stage not in READS or watch.is_recorded(stage))

    return list(takewhile(is_current, STAGES))


def _requests(
    task: Task, paths: Layout, dataset: Dataset, own: list[str], grid: list[HeadSpec]
) -> list[Request]:
    """An objective keeps the setting that the last run selected, or else takes its first."""
    table = paths.reports / "heads.csv"
    last = set(pd.read_csv(table).query("selected")["setting"]) if table.exists() else set()
    winners: dict[str, str] = {}
    for head in sorted(grid, key=lambda head: head.setting not in last):
        winners.setdefault(head.objective, head.setting)
    every = [*own, *(head.name for head in grid)]
    selected = [*own, *(head.name for head in grid if head.setting in winners.values())]
    mle = [head.name for head in grid if head.objective == "mle"]
    validation = on_validation(task.attacks, task.select.attack(task.attacks), every)
    return validation + on_test(task.attacks, dataset.splits["test"], every, selected, mle)


def _demands(requests: list[Request], dataset: Dataset) -> list[Demand]:
    demands = []
    for request in requests:
        examples = len(attacked_rows(request.config, dataset.splits[request.split]))
        total = examples * len(request.heads) * len(request.config.variants(""))
        demands.append(Demand(request, examples, total, total))
    return demands


def _less_stored(demand: Demand, campaign: Campaign, new: set[str]) -> Demand:
    request = demand.request
    old = [head for head in request.heads if head not in new]
    known = Request(request.name, request.config, request.purpose, old, request.sources)
    of_new = demand.total // len(request.heads) * (len(request.heads) - len(old))
    return demand._replace(missing=of_new + campaign.lacking(known))
