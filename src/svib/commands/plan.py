"""`svib plan`."""

import json as jsonlib
import shutil
import sys
import tempfile
from contextlib import chdir, redirect_stdout
from pathlib import Path

from svib.commands.project import project_folder
from svib.config.params import parse_params, read_params
from svib.config.section import choices
from svib.devices import open_device
from svib.errors import UserError
from svib.plan.costs import Row, rows
from svib.plan.pace import Pace
from svib.plan.survey import changed_stages, survey
from svib.report.text import text_table
from svib.watching import Watch

UNITS = {"d": 86400, "h": 3600, "min": 60, "s": 1}


def run(tasks: list[str], json: bool) -> None:
    with chdir(project := project_folder()), redirect_stdout(sys.stderr):
        params = parse_params(text := read_params(), Path())
        for name in tasks:
            if name not in params.tasks:
                raise UserError(f"no task is named {name}; {choices(name, params.tasks)}")
        device, changed, plans = open_device(params.device), changed_stages(), {}
        for name in tasks or params.run:
            watch = Watch(name, task := params.tasks[name], text)
            with tempfile.TemporaryDirectory(prefix="svib-plan-") as scratch:
                found = survey(
                    name, task, watch, changed if name in params.run else None, Path(scratch)
                )
                plans[name] = rows(task, found, Pace(task, found.dataset, device))
    if json:
        listed = [{"task": name, **row._asdict()} for name in plans for row in plans[name]]
        print(jsonlib.dumps(listed, indent=1))
    else:
        print(describe(plans, device.type, shutil.disk_usage(project).free))


def describe(plans: dict[str, list[Row]], device: str, free: int) -> str:
    header = ["stage", "work", "cached", "to compute", "time", "memory", "disk"]
    parts = [f"{name}\n\n{text_table([header, *map(_cells, own)])}" for name, own in plans.items()]
    every = [row for own in plans.values() for row in own]
    if not any(row.missing for row in every):
        return "\n\n".join([*parts, "Nothing to compute."])
    disk = sum(row.disk_bytes for row in every)
    total = (
        f"In all about {_time(sum(row.seconds for row in every))} on one {device} device, "
        f"{_size(max(row.memory_bytes for row in every))} of memory, and {_size(disk)} of disk, "
        f"where {'only ' * (disk > free)}{_size(free)} is free.\n"
        "An attack counts heads times epsilons times examples. Its time assumes that no image "
        "attack stops early, and that the last run's settings are selected again."
    )
    return "\n\n".join([*parts, total])


def _cells(row: Row) -> list[str]:
    costs = [_time(row.seconds), _size(row.memory_bytes), _size(row.disk_bytes)]
    counts = f"{row.cached:,}", f"{row.missing:,}"
    return [row.stage, row.unit, *counts, *(costs if row.missing else [""] * 3)]


def _time(seconds: float) -> str:
    unit = next((name for name, length in UNITS.items() if seconds >= 2 * length), "s")
    return f"{max(1, seconds / UNITS[unit]):,.0f} {unit}"


def _size(count: int) -> str:
    return f"{count / 2**30:,.1f} GiB" if count >= 2**30 else f"{max(1, count / 2**20):.0f} MiB"
