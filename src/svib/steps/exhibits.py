"""What the report shows of the heads themselves, in files that can be read without torch."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
import torch

from svib.data.examples import Dataset
from svib.devices import open_device
from svib.features import load_features
from svib.formats import empty_folder, write_manifest, write_records
from svib.heads.bank import Bank
from svib.heads.index import read_index
from svib.heads.loss import Terms
from svib.heads.objectives import HeadSpec
from svib.heads.stored import load_head
from svib.layout import Layout

LATENT_EXAMPLES, LATENT_CLASSES = 500, 10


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
