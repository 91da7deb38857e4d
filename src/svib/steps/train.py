"""The grid's heads, an entry each."""

import math
from functools import partial
from typing import Any

import torch

from svib.config.heads import HeadConfig, TrainConfig
from svib.data.examples import Dataset
from svib.devices import open_device
from svib.features import features_file, load_features
from svib.formats import empty_folder, read_manifest
from svib.heads.objectives import HeadSpec
from svib.heads.stored import head_bytes, head_file
from svib.heads.training import TrainingSet, bank_order, train_grid
from svib.layout import Layout
from svib.store.keys import array_digest, key
from svib.work.runner import Runner
from svib.work.units import Results, Site, Unit, split

DIVERGED = b"diverged"


def train_heads(
    runner: Runner, paths: Layout, grid: list[HeadSpec], shape: HeadConfig, config: TrainConfig
) -> list[str]:
    """Write the weights of the heads of `grid`, and name those that diverged."""
    heads = head_keys(runner, paths, grid, shape, config)
    missing = runner.missing("heads", heads)
    parts = split(missing, math.ceil(len(missing) / runner.workers))
    runner.run(Unit("train", partial(_compute, paths, shape, config), part) for part in parts)
    return export_heads(runner, paths, heads)


def head_keys(
    runner: Runner, paths: Layout, grid: list[HeadSpec], shape: HeadConfig, config: TrainConfig
) -> dict[str, HeadSpec]:
    prints, dataset = runner.fingerprints, runner.once(Dataset.load, paths.splits)
    prints.folder(paths.splits)
    width = read_manifest(paths.features)["width"]
    features = prints.file(features_file(paths.features, "train"))
    data = features, array_digest(dataset.splits["train"].labels), len(dataset.classes)
    code = {h.objective: [h.marginal, prints.plugin(h.own.loss)] for h in grid if h.own}
    shared = key("", prints.code(__name__), data)
    return {
        key("heads", shared, code.get(h.objective), _settings(h, shape, config, width)): h
        for h in sorted(grid, key=bank_order)
    }


def export_heads(runner: Runner, paths: Layout, heads: dict[str, HeadSpec]) -> list[str]:
    empty_folder(paths.heads)
    failed = []
    for entry, head in heads.items():
        if runner.store.read(entry) == DIVERGED:
            failed.append(head.name)
        else:
            runner.export(entry, head_file(paths.heads, head.name))
    return failed


def _settings(head: HeadSpec, shape: HeadConfig, config: TrainConfig, width: int) -> list[Any]:
    """With defaults spelled out, and without the settings that this head does not read."""
    hidden, latent = shape.widths(width)
    return [
        *(head.objective, head.knobs, head.seed),
        shape.model_dump(exclude=None if head.marginal else {"predict"})
        | {"hidden": hidden, "latent": latent},
        config.model_dump(exclude=None if head.marginal == "class" else {"vceb_rate"}),
    ]


def _compute(
    paths: Layout, shape: HeadConfig, config: TrainConfig, site: Site, heads: dict[str, HeadSpec]
) -> Results:
    device, dataset = open_device(site.device), site.once(Dataset.load, paths.splits)
    features = load_features(paths.features, "train", device)
    labels = torch.tensor(dataset.splits["train"].labels, device=device)
    data = TrainingSet(features, labels, len(dataset.classes))
    keys = {head.name: entry for entry, head in heads.items()}
    trained = train_grid(list(heads.values()), data, shape, config, site.checkpoints(keys))
    for head, weights in trained:
        yield keys[head.name], DIVERGED if weights is None else head_bytes(weights)
