"""Examples that occur more than once."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np
import pandas as pd

from svib.data.corpus import Corpus
from svib.data.examples import Examples
from svib.data.photos import Photos

EXCERPT = 60


class Copies(NamedTuple):
    """Each names examples. `repeated` are the copies after the first within one of the source's
    splits. `conflicting` have a copy with another label. `leaked` are in the test set and in
    another."""

    repeated: list[str]
    conflicting: list[str]
    leaked: list[str]


def keys(examples: Examples) -> list[str] | list[bytes]:
    """The same for two examples that are copies."""
    if examples.is_text:
        return [" ".join(text.casefold().split()) for text in examples.values]
    if isinstance(examples.values, Photos):
        return examples.values.contents()
    return [row.tobytes() for row in examples.values]


def distinct(examples: Examples, taken: Collection[str | bytes] = ()) -> Examples:
    """Keep the first copy of each input, and no copy of one whose copies disagree on the label,
    or whose key is among `taken`."""
    table = _table(examples)
    kept = ~_conflicting(table) & ~table.duplicated("key") & ~table["key"].isin(taken)
    return examples[kept.to_numpy()]


def copies(corpus: Corpus) -> Copies:
    parts = (_table(p).assign(part=name, name=_names(p)) for name, p in corpus.parts.items())
    table = pd.concat(parts, ignore_index=True)
    in_test = table["part"] == "test"
    leaked = in_test & table["key"].isin(table["key"][~in_test])
    masks = table.duplicated(["part", "key"]), _conflicting(table), leaked
    return Copies(*(list(table["name"][mask]) for mask in masks))


def _table(examples: Examples) -> pd.DataFrame:
    return pd.DataFrame({"key": pd.Series(keys(examples), dtype=object), "label": examples.labels})


def _conflicting(table: pd.DataFrame) -> pd.Series:
    return table.groupby("key", sort=False)["label"].transform("nunique") > 1


def _names(examples: Examples) -> list[str]:
    if examples.is_text:
        return [" ".join(text[: 2 * EXCERPT].split())[:EXCERPT] for text in examples.values]
    if isinstance(examples.values, Photos):
        return list(examples.values.files)
    return [f"row {row}" for row in np.arange(len(examples))]
