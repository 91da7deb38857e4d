"""Examples that occur more than once."""

import unicodedata
from collections.abc import Collection
from hashlib import sha256
from typing import Any, NamedTuple

import pandas as pd
from numpy.typing import NDArray

from svib.core.progress import progress
from svib.data.corpus import Corpus
from svib.data.examples import Examples
from svib.data.image_files import ImageFiles
from svib.data.pairs import JOINT

EXCERPT, AT_ONCE = 60, 10_000
# The soft hyphen, spaces of no width, and marks of direction.
INVISIBLE = dict.fromkeys(map(ord, "\xad\u200b\u200e\u200f\u2060\ufeff"))


class Duplicates(NamedTuple):
    """Each names examples. `repeated` are the copies after the first within one of the source's
    splits. `conflicting` have a copy with another label. `leaked` are in the test set and in
    another. `of_tested_groups` share their group with a later split."""

    repeated: list[str]
    conflicting: list[str]
    leaked: list[str]
    of_tested_groups: list[str]


def keys(examples: Examples) -> list[str]:
    """The same for two examples that are copies."""
    if isinstance(examples.values, ImageFiles):
        return examples.values.originals_or_digests()
    found: list[str] = []
    with progress("finding duplicates", len(examples)) as advance:
        for part in (batch.values for batch in examples.batches(AT_ONCE)):
            # Adding 0 turns -0.0 into 0.0.
            contents = map(_as_read, part) if examples.is_text else (r.tobytes() for r in part + 0)
            found += [sha256(content).hexdigest()[:32] for content in contents]
            advance(len(part))
    return found


def _as_read(text: str) -> bytes:
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text.translate(INVISIBLE).replace(JOINT, f" {JOINT} "))
    return " ".join(text.casefold().split()).encode(errors="surrogatepass")


def distinct(examples: Examples, taken: Collection[str] = ()) -> Examples:
    """Keep the first copy of each input, and no copy of one whose copies disagree on the label,
    or whose key is among `taken`."""
    table = _table(examples)
    kept = ~_conflicting(table) & ~table.duplicated("key") & ~table["key"].isin(taken)
    return examples[kept.to_numpy()]


def find_duplicates(corpus: Corpus) -> Duplicates:
    parts = (_table(p).assign(part=n, id=p.ids, row=range(len(p))) for n, p in corpus.parts.items())
    table = pd.concat(parts, ignore_index=True)
    in_test = table["part"] == "test"
    leaked = in_test & table["key"].isin(table["key"][~in_test])
    rank = table["part"].map({name: place for place, name in enumerate(corpus.parts)})
    groups = table["id"] if corpus.groups is None else corpus.groups[table["id"]]
    crossing = rank < rank.groupby(groups).transform("max")

    def names(mask: pd.Series) -> list[str]:
        rows = table[mask].groupby("part", sort=False)["row"]
        return [
            n for part, places in rows for n in _names(corpus.parts[str(part)], places.to_numpy())
        ]

    return Duplicates(
        *map(names, (table.duplicated(["part", "key"]), _conflicting(table), leaked, crossing))
    )


def _table(examples: Examples) -> pd.DataFrame:
    return pd.DataFrame({"key": pd.Series(keys(examples), dtype=object), "label": examples.labels})


def _conflicting(table: pd.DataFrame) -> pd.Series:
    return table.groupby("key", sort=False)["label"].transform("nunique") > 1


def _names(examples: Examples, rows: NDArray[Any]) -> list[str]:
    if examples.is_text:
        starts = (text[: 2 * EXCERPT].replace(JOINT, " | ") for text in examples.values[rows])
        return [" ".join(start.split())[:EXCERPT] for start in starts]
    if isinstance(examples.values, ImageFiles):
        return list(examples.values.files[rows])
    return [f"row {row}" for row in rows]
