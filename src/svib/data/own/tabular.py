"""Texts in one table, or in a table for each split."""

from dataclasses import replace
from pathlib import Path

import pandas as pd

from svib.config.data import DataConfig
from svib.data.corpus import Corpus
from svib.data.labels import split_named
from svib.data.own.assembly import assembled, checked_texts
from svib.data.tables import HEADERS, Columns, read_table
from svib.errors import UserError

USUAL = {
    "text": (
        *("text", "review", "sentence", "content", "comment", "message", "tweet", "body"),
        *("document", "sms", "utterance", "question", "headline", "review_text", "comment_text"),
    ),
    "label": ("label", "labels", "sentiment", "class", "category", "target", "topic", "intent"),
}


def wanted_columns(config: DataConfig) -> Columns:
    named = {"text": config.text, "label": config.label}
    return {role: (name.strip().lower(),) if name else USUAL[role] for role, name in named.items()}


def read(config: DataConfig, files: dict[Path, str | None]) -> Corpus:
    """`files` gives each table's split, or None for one that a column `split` may divide."""
    tables = [_table(config, path, split) for path, split in files.items()]
    whole = pd.concat(tables)
    corpus = assembled(whole["text"].to_numpy(object), whole["label"], list(whole["split"]))
    if "domain" in whole:
        if whole["domain"].isna().any():
            raise UserError("only some of the tables have a column domain; add it to the others")
        corpus = replace(corpus, domains=whole["domain"].str.strip().to_numpy(object))
    return replace(corpus, columns=tables[0].attrs[HEADERS])


def _table(config: DataConfig, path: Path, split: str | None) -> pd.DataFrame:
    optional = ["split"] * (not split) + ["domain"] * bool(config.held_out)
    table = read_table(path, wanted_columns(config), optional)
    checked_texts(table["text"], lambda place: f"{path}: row {table.index[place]}")
    return table.assign(
        split=named_splits(path, table["split"]) if "split" in table else split or "train"
    )


def named_splits(path: object, cells: pd.Series) -> pd.Series:
    splits = cells.map(split_named)
    if splits.isna().any():
        row = splits.isna().idxmax()
        raise UserError(
            f"{path}: row {row} has the split {cells[row]!r}; use train, val or test, "
            "or rename the column"
        )
    return splits
