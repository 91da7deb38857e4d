"""What a run would compute and cost. The stages are asked for their keys, and compute nothing."""

import json
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from functools import partial
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

from svib.core.errors import UserError
from svib.core.paths import Layout
from svib.core.section import choices
from svib.numerics.devices import open_device
from svib.pipeline.executors.config import Placement
from svib.pipeline.executors.runner import DryRunner
from svib.pipeline.executors.units import WorkContext
from svib.pipeline.params import Task, parse_params, read_params
from svib.pipeline.stage import TASK, Forecast, Job, Work
from svib.pipeline.stages import RECORDED, STAGES
from svib.pipeline.stages.inputs import dataset_of
from svib.pipeline.timings import Timings, peak_memory
from svib.pipeline.watch import Watch
from svib.store.entries import Store, is_bypassed, store_folder
from svib.store.needs import Needs

# Starting a stage and writing its outputs.
STAGE_SECONDS = 5


class Row(NamedTuple):
    """`cached` and `missing` count `unit`s. The costs are of the missing ones."""

    task: str
    stage: str
    unit: str
    cached: int
    missing: int
    seconds: float = 0.0
    memory_bytes: int = 0
    disk_bytes: int = 0
    note: str = ""


def plan(tasks: Sequence[str]) -> tuple[list[Row], str]:
    """Of the project in the current folder, with the kind of device that was timed."""
    params = parse_params(text := read_params(), Path())
    for name in tasks:
        if name not in params.tasks:
            raise UserError(f"no task is named {name}; {choices(name, params.tasks)}")
    device, changed, rows = open_device(params.device), _changed_stages(), []
    for name in tasks or params.run:
        watch = Watch(name, task := params.tasks[name], text)
        is_current = partial(_is_current, name, watch, changed if name in params.run else None)
        current = list(takewhile(is_current, list(STAGES)[1:]))
        with tempfile.TemporaryDirectory(prefix="svib-plan-") as scratch:
            job = _dry_job(name, task, watch, current, Path(scratch))
            forecast, found = Forecast(), []
            for stage in STAGES:
                forecast.is_current = stage in current
                job.runner.bundle = job.paths.work / stage
                found += [(stage, work) for work in STAGES[stage].plan(job, forecast)]
            timings = Timings(task, dataset_of(job), device)
            # A row's memory starts from this process's peak, and fine-tuning has the highest.
            order = sorted(found, key=lambda pair: pair[0] == "finetune")
            costed = {pair: _row(name, *pair, timings) for pair in order}
            rows += [costed[pair] for pair in found]
    return rows, device.type


def _row(task: str, stage: str, work: Work, timings: Timings) -> Row:
    if not work.missing:
        return Row(task, stage, *work[:3], note=work.note)
    seconds, memory, disk = work.cost(timings)
    seconds += STAGE_SECONDS * (stage != "attack")  # Its many rows share one start.
    disk *= 2 + STAGES[stage].uses_store  # In `data/`, in DVC's cache and in the store.
    return Row(task, stage, *work[:3], seconds, peak_memory() + memory, disk, work.note)


def _changed_stages() -> set[str] | None:
    """None if DVC cannot say, as while it runs."""
    done = subprocess.run([sys.executable, "-m", "dvc", "status", "--json"], capture_output=True)
    return None if done.returncode else set(json.loads(done.stdout))


def _is_current(task: str, watch: Watch, changed: set[str] | None, stage: str) -> bool:
    skipped = changed is not None and f"{stage}@{task}" not in changed
    return skipped and (stage not in RECORDED or watch.is_recorded(stage))


def _dry_job(name: str, task: Task, watch: Watch, current: list[str], scratch: Path) -> Job:
    """The outputs that DVC would write again lie below `scratch`."""
    paths, aside = Layout(name), Layout(name, scratch)
    stale = {path for stage in STAGES.keys() - current for path in STAGES[stage].outs}
    vars(paths).update({k: getattr(aside, k) for k, path in vars(TASK).items() if path in stale})
    store = Store(scratch / "store" if is_bypassed() else store_folder(Path()))
    context = WorkContext("plan", store, "cpu", watch.fingerprints)
    runner = DryRunner(context, Placement(), Needs(Store(scratch), Path(), "plan"), paths.work)
    return Job(name, task, Placement(), paths, runner)
