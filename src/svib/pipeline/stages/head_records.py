"""What `train` records of the heads, in files that can be read without torch."""

import math
from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
import pandas as pd
import torch

from svib.core.arrays import Arrays, pack, prefixed, section, unpack
from svib.core.formats import empty_folder, write_manifest, write_records
from svib.core.paths import Layout
from svib.data.examples import Dataset, Examples
from svib.models.bank import Bank
from svib.models.stored import features_file, head_file, load_features, load_head
from svib.numerics.devices import open_device
from svib.objectives.base import HeadSpec
from svib.objectives.index import read_index
from svib.objectives.loss import Terms
from svib.pipeline.executors.units import Results, Unit, WorkContext, split
from svib.pipeline.stage import Job
from svib.pipeline.stages.inputs import dataset_of
from svib.store.keys import array_digest, key
from svib.training.predictions import COLUMNS, predict

LATENT_EXAMPLES, LATENT_CLASSES = 500, 10


def predictions_of(job: Job, heads: dict[str, bool]) -> Iterator[pd.DataFrame]:
    """On clean examples. `heads` says of each whether it sampled its latent in training."""
    runner, paths = job.runner, job.paths
    prints, splits = runner.fingerprints, _scored(dataset_of(job))
    data = [
        [
            prints.file(features_file(paths.features, name)),
            *map(array_digest, (splits[name].ids, splits[name].labels)),
        ]
        for name in splits
    ]
    shared = prints.code(_compute).digest, data
    keys = {
        head: key("predictions", shared, prints.file(head_file(paths.folder_of(head), head)), noisy)
        for head, noisy in heads.items()
    }
    missing = runner.missing("predictions", {k: (head, heads[head]) for head, k in keys.items()})
    parts = split(missing, math.ceil(len(missing) / runner.workers))
    runner.run(Unit("predict", partial(_compute, paths), part) for part in parts)
    for head, entry in keys.items():
        stored = unpack(runner.store.read(entry))
        yield pd.concat(
            pd.DataFrame(section(name, stored), columns=COLUMNS).assign(
                head=head, split=name, example=splits[name].ids, label=splits[name].labels
            )
            for name in splits
        )


def _scored(dataset: Dataset) -> dict[str, Examples]:
    return {name: part for name, part in dataset.splits.items() if name != "train"}


def _compute(paths: Layout, context: WorkContext, heads: dict[str, tuple[str, bool]]) -> Results:
    device, splits = open_device(context.device), _scored(context.once(Dataset.load, paths.splits))
    features = {name: load_features(paths.features, name, device) for name in splits}
    for entry, (head, noisy) in heads.items():
        weights = load_head(paths.folder_of(head), head)
        columns: Arrays = {}
        for name in splits:
            columns |= prefixed(name, predict(weights, splits[name], features[name], noisy))
        yield entry, pack(columns)


def record_training(paths: Layout, heads: Sequence[HeadSpec]) -> None:
    def tables() -> Iterator[pd.DataFrame]:
        for head in heads:
            curve = load_head(paths.heads, head.name)["curve"].numpy()
            table = pd.DataFrame(curve, columns=Terms._fields)
            if not head.marginal:
                table["rate"] = np.float32("nan")
            yield table.assign(head=head.name, epoch=table.index + 1)

    write_records(paths.training, tables())


def record_latents(paths: Layout, dataset: Dataset) -> None:
    """Of each setting's first seed, on the first test examples of the first few classes."""
    labels = dataset.splits["test"].labels
    rows = np.flatnonzero(np.isin(labels, np.unique(labels)[:LATENT_CLASSES]))[:LATENT_EXAMPLES]
    features = load_features(paths.features, "test", open_device("cpu"))[torch.from_numpy(rows)]
    index = read_index(paths.heads)
    heads = list(index[~index["failed"]].drop_duplicates("setting")["head"])
    empty_folder(paths.latents)
    for head in heads:
        latent = Bank.stack([load_head(paths.heads, head)]).latent(features)[0]
        np.save(paths.latents / f"{head}.npy", latent.numpy())
    write_manifest(paths.latents, heads=heads, rows=rows.tolist())
