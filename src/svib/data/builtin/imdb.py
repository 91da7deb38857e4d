"""IMDB's reviews, from the hub, an `aclImdb` folder or one table."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from svib.core.errors import UserError
from svib.data.config import DataConfig
from svib.data.corpus import Corpus
from svib.data.examples import Examples
from svib.data.locations import child, existing, hub_splits, read_text, visible
from svib.data.readers.labels import spelled
from svib.data.readers.tables import LABELLED_TEXT, read_columns

CLASSES = ("negative", "positive")
LABELS = {
    **dict.fromkeys(["0", "neg", "negative"], 0),
    **dict.fromkeys(["1", "pos", "positive"], 1),
}
HUB = "stanfordnlp/imdb", "e6281661ce1c48d982bc483cf8a173c1bbeb5d31", "plain_text"
CURE = (
    "unpack https://ai.stanford.edu/~amaas/data/sentiment/aclImdb_v1.tar.gz, and set data.path "
    "to its aclImdb folder"
)


def read(config: DataConfig) -> Corpus:
    if config.path is None:
        tables = hub_splits(*HUB, CURE)
    elif (path := existing(config.path, CURE)).is_dir():
        tables = [
            _from_folder(child(path, "aclImdb") or path, name, config) for name in ("train", "test")
        ]
    else:
        tables = _from_table(path, config)
    parts = [(table["label"].to_numpy(np.int64), without_tags(table["text"])) for table in tables]
    if len(parts) == 2:
        corpus = replace(Corpus.official(CLASSES, *parts), pretrained_on=True)
    else:
        corpus = Corpus(CLASSES, Examples(np.arange(len(tables[0])), *parts[0]))
    if "domain" not in tables[0]:
        return corpus
    return replace(corpus, domains=pd.concat(tables)["domain"].str.strip().to_numpy(object))


def without_tags(texts: pd.Series) -> NDArray[Any]:
    """Left in, each tag would take four tokens and offer the attacks the word "br"."""
    return np.asarray(texts.str.replace(r"\s*(<br />\s*)+", " ", regex=True), object)


def _from_folder(root: Path, split: str, config: DataConfig) -> pd.DataFrame:
    rows = []
    for label, name in enumerate(("neg", "pos")):
        folder = child(child(root, split) or root / split, name)
        files = [f for f in visible(folder) if f.suffix.lower() == ".txt"] if folder else []
        if not files:
            raise UserError(f"{root / split / name} holds no reviews; {CURE}")
        rows += [(label, read_text(file, config.encoding)) for file in files]
    return pd.DataFrame(rows, columns=["label", "text"])


def _from_table(path: Path, config: DataConfig) -> list[pd.DataFrame]:
    """The training and the test part if a column `split` names both, and otherwise the whole."""
    table = read_columns(
        path, LABELLED_TEXT, ["split", *["domain"] * bool(config.held_out)], config
    )
    known = {"label": LABELS, "split": {"train": 0, "test": 1}}
    for column in known.keys() & set(table):
        coded = table[column].map(spelled).str.lower().map(known[column])
        if coded.isna().any():
            row = coded.isna().idxmax()
            raise UserError(
                f"{path}: row {row} has the {column} {table[column][row]!r}; "
                f"use one of {', '.join(known[column])}"
            )
        table[column] = coded
    return [part for _, part in table.groupby("split")] if "split" in table else [table]
