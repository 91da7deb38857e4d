"""Each head's predictions on the clean examples of every split but the training one."""

import math
from collections.abc import Iterator
from functools import partial

import pandas as pd

from svib.arrays import Arrays, pack, prefixed, section, unpack
from svib.data.examples import Dataset, Examples
from svib.devices import open_device
from svib.features import features_file, load_features
from svib.formats import write_records
from svib.heads.predictions import COLUMNS, predict
from svib.heads.stored import head_file, load_head
from svib.layout import Layout
from svib.store.keys import array_digest, key
from svib.work.runner import Runner
from svib.work.units import Results, Site, Unit, split


def record_predictions(runner: Runner, paths: Layout, heads: dict[str, bool]) -> None:
    """`heads` says of each whether it sampled its latent in training."""
    prints, splits = runner.fingerprints, _scored(runner.once(Dataset.load, paths.splits))
    data = [
        [
            prints.file(features_file(paths.features, name)),
            *map(array_digest, (splits[name].ids, splits[name].labels)),
        ]
        for name in splits
    ]
    shared = prints.code(__name__), data
    keys = {
        head: key("predictions", shared, prints.file(head_file(paths.heads, head)), noisy)
        for head, noisy in heads.items()
    }
    missing = runner.missing("predictions", {k: (head, heads[head]) for head, k in keys.items()})
    parts = split(missing, math.ceil(len(missing) / runner.workers))
    runner.run(Unit("predict", partial(_compute, paths), part) for part in parts)

    def tables() -> Iterator[pd.DataFrame]:
        for head, entry in keys.items():
            stored = unpack(runner.store.read(entry))
            yield pd.concat(
                pd.DataFrame(section(name, stored), columns=COLUMNS).assign(
                    head=head, split=name, example=splits[name].ids, label=splits[name].labels
                )
                for name in splits
            )

    write_records(paths.predictions, tables())


def _scored(dataset: Dataset) -> dict[str, Examples]:
    return {name: part for name, part in dataset.splits.items() if name != "train"}


def _compute(paths: Layout, site: Site, heads: dict[str, tuple[str, bool]]) -> Results:
    device, splits = open_device(site.device), _scored(site.once(Dataset.load, paths.splits))
    features = {name: load_features(paths.features, name, device) for name in splits}
    for entry, (head, noisy) in heads.items():
        weights = load_head(paths.heads, head)
        columns: Arrays = {}
        for name in splits:
            columns |= prefixed(name, predict(weights, splits[name], features[name], noisy))
        yield entry, pack(columns)
