"""Train the grid of heads, and record their predictions on validation and test data."""

import math
import shutil
from collections.abc import Iterator
from functools import partial
from pathlib import Path

lazy import torch

from svib.core.errors import UserError
from svib.core.formats import empty_folder, read_manifest, write_manifest
from svib.core.paths import PRETRAINED, Layout
from svib.core.plugins import FOLDER
from svib.data.examples import Dataset
from svib.objectives import OBJECTIVES
from svib.objectives.base import HeadSpec
from svib.objectives.index import index_rows
from svib.pipeline.executors.units import Results, Unit, WorkContext, split
from svib.pipeline.stage import TASK, Cost, Forecast, Job, Stage, Work, cached
from svib.pipeline.stages.inputs import dataset_of
from svib.store.keys import array_digest, key
from svib.training.config import HeadConfig, TrainConfig
lazy from svib.models.stored import features_file, head_bytes, head_file, load_features
lazy from svib.numerics.devices import open_device
lazy from svib.pipeline.stages.head_records import (
    record_latents,
    record_predictions,
    record_training,
)
lazy from svib.pipeline.timings import Timings
lazy from svib.training.loop import TrainingSet, bank_order, train_grid

DIVERGED = b"diverged"


def run(job: Job) -> None:
    runner, paths, grid, heads = job.runner, job.paths, job.task.grid.heads(), _keys(job)
    missing = runner.missing("heads", heads)
    compute = partial(_compute, paths, job.task.head, job.task.train)
    parts = split(missing, math.ceil(len(missing) / runner.workers))
    runner.run(Unit("train", compute, part) for part in parts)
    if len(failed := _export(job, heads)) == len(grid):
        raise UserError(f"{job.key('train.lr')}: every head diverged; lower it")
    if failed:
        print(f"{job.name}: diverged, and recorded as failed: {', '.join(failed)}")
    trained = [head for head in grid if head.name not in failed]
    noisy = {head.name: head.marginal is not None for head in trained}
    has_pretrained = head_file(paths.heads, PRETRAINED).exists()
    write_manifest(paths.heads, heads=index_rows(grid, failed, has_pretrained))
    record_predictions(job, ({PRETRAINED: False} if has_pretrained else {}) | noisy)
    record_training(paths, trained)
    record_latents(paths, dataset_of(job))


def plan(job: Job, forecast: Forecast) -> Iterator[Work]:
    grid, config = job.task.grid.heads(), job.task.train
    if not forecast.is_current:
        heads = _keys(job) if job.paths.features.exists() else {}
        missing = job.runner.missing("heads", heads)
        forecast.untrained = list(missing.values()) if heads else grid
        _export(job, {entry: head for entry, head in heads.items() if entry not in missing})
    count, examples = len(forecast.untrained), len(dataset_of(job).splits["train"])

    def cost(timings: Timings) -> Cost:
        steps = count * config.epochs * math.ceil(examples / config.batch_size)
        seconds = steps * timings.head_step(forecast.untrained)
        return Cost(seconds, examples * timings.feature_bytes, count * timings.head_bytes)

    yield Work("heads", len(grid) - count, count, cost)


def _keys(job: Job) -> dict[str, HeadSpec]:
    prints, dataset = job.runner.fingerprints, dataset_of(job)
    features = prints.file(features_file(job.paths.features, "train"))
    data = features, array_digest(dataset.splits["train"].labels), len(dataset.classes)
    width, grid = read_manifest(job.paths.features)["width"], job.task.grid.heads()
    settings = {
        name: _setting_key(job, h, width) for name, h in {h.setting: h for h in grid}.items()
    }
    return {
        key("heads", data, head.setting, settings[head.setting], head.seed): head
        for head in sorted(grid, key=bank_order)
    }


def _setting_key(job: Job, head: HeadSpec, width: int) -> str:
    """An objective counts by the weights that it gives the terms, and by its custom loss."""
    prints, shape, config = job.runner.fingerprints, job.task.head, job.task.train
    plugin, (hidden, latent) = head.definition.plugin, shape.widths(width)
    source = plugin or OBJECTIVES.modules[head.objective]
    prints.code(source)  # From here on it must not change.
    code = prints.code(_compute, head.definition.loss and source)
    return key(
        "",
        [code.digest, plugin and head.definition.loss and prints.plugin(plugin), head.marginal],
        [head.weights(epoch, config.epochs) for epoch in range(config.epochs)],
        code.settings(shape, *["predict"] * (not head.marginal))
        | {"hidden": hidden, "latent": latent},
        code.settings(config, *["vceb_rate"] * (head.marginal != "class")),
    )


def _export(job: Job, heads: dict[str, HeadSpec]) -> list[str]:
    """Write their weights and those of `pretrained`, and name the heads that diverged."""
    empty_folder(folder := job.paths.heads)
    if (pretrained := head_file(job.paths.backbone, PRETRAINED)).exists():
        shutil.copyfile(pretrained, head_file(folder, PRETRAINED))
    failed = []
    for entry, head in heads.items():
        if job.runner.store.read(entry) == DIVERGED:
            failed.append(head.name)
        else:
            job.runner.export(entry, head_file(folder, head.name))
    return failed


def _compute(
    paths: Layout,
    shape: HeadConfig,
    config: TrainConfig,
    context: WorkContext,
    heads: dict[str, HeadSpec],
) -> Results:
    device, dataset = open_device(context.device), context.once(Dataset.load, paths.splits)
    features = load_features(paths.features, "train", device)
    labels = torch.tensor(dataset.splits["train"].labels, device=device)
    data = TrainingSet(features, labels, len(dataset.classes))
    keys = {head.name: entry for entry, head in heads.items()}
    trained = train_grid(list(heads.values()), data, shape, config, context.checkpoints(keys))
    for head, weights in trained:
        yield keys[head.name], DIVERGED if weights is None else head_bytes(weights)


STAGE = Stage(
    run,
    plan,
    params=("head", "train", "grid"),
    outside=("objectives",),
    inputs=(TASK.splits, TASK.backbone, TASK.features, Path(FOLDER)),
    outs=cached(TASK.heads, TASK.predictions, TASK.training, TASK.latents),
    uses_store=True,
)
