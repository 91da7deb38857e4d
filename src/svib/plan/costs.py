"""A survey's work in seconds and bytes."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from svib.config.attacks import ImageAttackConfig
from svib.config.params import Task
from svib.data.photos import Photos
from svib.plan.attacks import attack_seconds
from svib.plan.pace import Pace, peak_memory
from svib.plan.survey import Demand, Survey
from svib.steps.attack import CHUNKS, PANEL_BYTES
from svib.steps.retention import EXAMPLES as RETAINED

# In the store, in `data/` and in DVC's cache.
COPIES = 3
FLOAT = 4
# Of a record: on disk, and at the peak of `compare`. Also the seconds that it takes there.
RECORD_BYTES, RECORD_MEMORY, RECORD_SECONDS = 60, 400, 5e-6
# Starting a stage and writing its outputs.
STAGE_SECONDS = 5


class Row(NamedTuple):
    """`cached` and `missing` count `unit`s. The costs are of the missing ones."""

    stage: str
    unit: str
    cached: int
    missing: int
    seconds: float = 0.0
    memory_bytes: int = 0
    disk_bytes: int = 0


def rows(task: Task, found: Survey, pace: Pace) -> list[Row]:
    """Memory is this process's peak once it has tried the work, and what a run holds beside."""
    sizes = {name: len(part) for name, part in found.dataset.splits.items()}
    examples, heads = sum(sizes.values()), len(task.grid.heads())
    prepare = Row("prepare", "examples", examples, 0)
    if "prepare" not in found.current:
        stored = sum(_bytes(part.values) for part in found.dataset.splits.values())
        prepare = Row("prepare", "examples", 0, examples, STAGE_SECONDS, peak_memory(), 2 * stored)

    extract = Row("extract", "examples", examples - found.features, found.features)
    if found.features:
        seconds, disk = found.features * pace.extraction, found.features * pace.width * FLOAT
        extract = _costing(extract, seconds, 0, disk)

    train = Row("train", "heads", heads - len(found.heads), len(found.heads))
    if found.heads:
        steps = task.train.epochs * math.ceil(sizes["train"] / task.train.batch_size)
        seconds = len(found.heads) * steps * pace.head_step(found.heads)
        features = sizes["train"] * pace.width * FLOAT
        train = _costing(train, seconds, features, len(found.heads) * _head_bytes(pace))

    attacks = [_attack(demand, found, pace) for demand in found.attacks]
    # Last, since it needs the most memory.
    tuning = list(_tuning(task, found, pace))
    return [prepare, *tuning, extract, train, *attacks, _tables(found, heads)]


def _costing(row: Row, seconds: float, memory: int, disk: int) -> Row:
    return row._replace(
        seconds=STAGE_SECONDS + seconds,
        memory_bytes=peak_memory() + memory,
        disk_bytes=COPIES * disk,
    )


def _tuning(task: Task, found: Survey, pace: Pace) -> Iterator[Row]:
    if config := task.backbone.finetune:
        row = Row("finetune", "backbones", int(not found.tuning), int(found.tuning))
        if found.tuning:
            splits = found.dataset.splits
            seconds = config.epochs * len(splits["train"]) * pace.tuning
            seconds += pace.extraction * sum(min(n, len(splits[s])) for s, n in RETAINED.items())
            weights = sum(weight.numel() for weight in pace.backbone.parameters())
            row = _costing(row, seconds, 0, FLOAT * weights)
        yield row


def _attack(demand: Demand, found: Survey, pace: Pace) -> Row:
    request, config = demand.request, demand.request.config
    unit = f"{request.name} on {request.split}"
    row = Row("attack", unit, demand.total - demand.missing, demand.missing)
    if not demand.missing:
        return row
    split = found.dataset.splits[request.split]
    seconds = attack_seconds(demand, split, pace)
    memory = 2 * min(PANEL_BYTES, len(request.heads) * _head_bytes(pace))
    each = RECORD_BYTES + len(request.sources) / len(request.heads) * pace.width * FLOAT
    if isinstance(config, ImageAttackConfig) and not split.is_text:
        image = math.prod(split.values.shape[1:]) * FLOAT
        memory += 2 * image * min(demand.examples, CHUNKS.get(config.kind, CHUNKS["image"]))
        each += image * min(1, config.keep / demand.examples)
    else:
        each += _bytes(split.values) / len(split)
    costed = _costing(row, seconds, memory, int(each * demand.missing))
    return costed._replace(seconds=seconds)


def _tables(found: Survey, heads: int) -> Row:
    splits = found.dataset.splits
    records = heads * (sum(map(len, splits.values())) - len(splits["train"]))
    records += sum(demand.total * (1 + bool(demand.request.sources)) for demand in found.attacks)
    if "report" in found.current:
        return Row("compare, report", "records", records, 0)
    seconds = 3 * STAGE_SECONDS + records * RECORD_SECONDS
    memory = 2**29 + records * RECORD_MEMORY
    return Row("compare, report", "records", 0, records, seconds, memory, 2**23)


def _head_bytes(pace: Pace) -> int:
    return FLOAT * sum(value.numel() for value in pace.head.values())


def _bytes(values: np.ndarray | Photos) -> int:
    if isinstance(values, Photos):
        return RECORD_BYTES * len(values)
    return sum(map(len, values)) if values.ndim == 1 else values.nbytes
