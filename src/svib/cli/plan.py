"""`svib plan`."""

import json as jsonlib
import shutil
import sys
from contextlib import chdir, redirect_stdout
from itertools import groupby

from svib.core.paths import project_folder
from svib.core.text import text_table
from svib.pipeline.plan import Row, plan

UNITS = {"d": 86400, "h": 3600, "min": 60, "s": 1}


def run(tasks: list[str], json: bool) -> None:
    with chdir(project := project_folder()), redirect_stdout(sys.stderr):
        rows, device = plan(tasks)
    if json:
        print(jsonlib.dumps([row._asdict() for row in rows], indent=1))
    else:
        print(describe(rows, device, shutil.disk_usage(project).free))


def describe(every: list[Row], device: str, free: int) -> str:
    header = ["stage", "work", "cached", "to compute", "time", "memory", "disk"]
    parts = []
    for name, group in groupby(every, lambda row: row.task):
        rows = list(group)
        parts += [name, text_table([header, *map(_cells, rows)])]
        parts += [row.note for row in rows if row.note]
    if not any(row.missing for row in every):
        return "\n\n".join([*parts, "Nothing to compute."])
    disk = sum(row.disk_bytes for row in every)
    total = (
        f"In all about {_time(sum(row.seconds for row in every))} on one {device} device, "
        f"{_size(max(row.memory_bytes for row in every))} of memory, and {_size(disk)} of disk, "
        f"where {'only ' * (disk > free)}{_size(free)} is free.\n"
        "An attack counts heads times epsilons times examples. Its time assumes that no image "
        "attack stops early, and that the last run's settings are selected again and take as many "
        "fresh seeds. A first run is given its whole budget of them."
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
