"""Trained heads in the store, an entry each."""

import math
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import torch

from svib.core.formats import read_manifest
from svib.core.paths import Layout
from svib.data.examples import Dataset
from svib.models.stored import features_file, head_bytes, head_file, load_features
from svib.numerics.devices import open_device
from svib.objectives import OBJECTIVES
from svib.objectives.base import HeadSpec
from svib.pipeline.executors.units import Results, Unit, WorkContext, split
from svib.pipeline.stage import Cost, Job
from svib.pipeline.stages.inputs import dataset_of
from svib.pipeline.timings import Timings
from svib.store.keys import array_digest, key
from svib.training.config import HeadConfig, TrainConfig
from svib.training.loop import TrainingSet, bank_order, train_grid

DIVERGED = b"diverged"


def train(job: Job, heads: Sequence[HeadSpec], folder: Path) -> list[str]:
    """Write their weights to `folder`, and name those that diverged."""
    missing = job.runner.missing("heads", keys := _keys(job, heads))
    compute = partial(_compute, job.paths, job.task.head, job.task.train)
    parts = split(missing, math.ceil(len(missing) / job.runner.workers))
    job.runner.run(Unit("train", compute, part) for part in parts)
    return _export(job, keys, folder)


def untrained(job: Job, heads: Sequence[HeadSpec], folder: Path) -> list[HeadSpec]:
    """For a plan. The others are written to `folder`."""
    if not (heads and job.paths.features.exists()):
        return list(heads)
    missing = job.runner.missing("heads", keys := _keys(job, heads))
    _export(job, {entry: head for entry, head in keys.items() if entry not in missing}, folder)
    return list(missing.values())


def training_cost(job: Job, heads: list[HeadSpec], timings: Timings) -> Cost:
    config, examples = job.task.train, len(dataset_of(job).splits["train"])
    steps = len(heads) * config.epochs * math.ceil(examples / config.batch_size)
    seconds = steps * timings.head_step(heads)
    return Cost(seconds, examples * timings.feature_bytes, len(heads) * timings.head_bytes)


def _export(job: Job, heads: dict[str, HeadSpec], folder: Path) -> list[str]:
    failed = []
    for entry, head in heads.items():
        if job.runner.store.read(entry) == DIVERGED:
            failed.append(head.name)
        else:
            job.runner.export(entry, head_file(folder, head.name))
    return failed


def _keys(job: Job, grid: Sequence[HeadSpec]) -> dict[str, HeadSpec]:
    prints, dataset = job.runner.fingerprints, dataset_of(job)
    features = prints.file(features_file(job.paths.features, "train"))
    data = features, array_digest(dataset.splits["train"].labels), len(dataset.classes)
    width = read_manifest(job.paths.features)["width"]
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
