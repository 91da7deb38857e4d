"""Classes and splits from the names that people give them."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

SPLIT_WORDS = {
    **dict.fromkeys(["train", "training", "trainval"], "train"),
    **dict.fromkeys(["val", "valid", "validation", "dev"], "val"),
    **dict.fromkeys(["test", "testing"], "test"),
}
# As Python, JSON, NumPy, R and PostgreSQL write one. A range such as (0, 5] is none.
LIST = re.compile(r"(?s)(?=\[.*\]$|\{.*\}$|c?\(.*,.*\)$)c?.(.*?),?.")
ONE = r"""\s*('[^']*'|"[^"]*"|[^\s,;|'"]+)\s*"""


def words(name: str) -> set[str]:
    """Also of a name such as `trainLabels`."""
    return set(re.findall("[a-z]+", re.sub("(?<=[a-z]{2})(?=[A-Z][a-z])", " ", name).lower()))


def split_named(name: str) -> str | None:
    """The split that a folder, file or array such as `x_train` belongs to."""
    splits = {SPLIT_WORDS[word] for word in words(name) & SPLIT_WORDS.keys()}
    return splits.pop() if len(splits) == 1 else None


def split_of(file: Path) -> str | None:
    """By its own name, or else by the nearest folder's."""
    return next(filter(None, map(split_named, reversed(file.parts))), None)


def spelled(label: object) -> str:
    """Without what a spreadsheet or a file system adds: 1.0, 1,00 and 1.0e+00 are 1."""
    text = " ".join(unicodedata.normalize("NFC", str(label)).split())
    if re.fullmatch(r"-?\d(\.\d+)?[eE]\+\d\d?", text) and (value := float(text)).is_integer():
        return str(int(value))
    return re.sub(r"^(-?\d+)(\.0+|,00?)$", r"\1", text)


def folded(label: object) -> str:
    return spelled(label).casefold()


class Coding(NamedTuple):
    """`codes` has each label's place among `classes`. `merged` has the spellings of each class
    that has several."""

    classes: tuple[str, ...]
    codes: NDArray[np.int64]
    merged: list[list[str]]


def coded(
    labels: Iterable[object], order: Sequence[str] = (), declared: Iterable[Collection[str]] = ()
) -> Coding:
    """Letter case makes no difference, and a class has its most common spelling. But the names
    within each of `declared` are different classes, however alike. The classes follow `order`, or
    else are sorted with 2 before 10."""
    places, given = pd.factorize(pd.Series(labels, dtype="string"))
    alike = {
        key
        for names in (*declared, order)
        for key, count in Counter(map(folded, set(names))).items()
        if count > 1
    }

    def identity(label: str) -> tuple[str, str]:
        return folded(label), label if folded(label) in alike else ""

    spellings = defaultdict[tuple[str, str], Counter[str]](Counter)
    for label, count in zip(given, np.bincount(places).tolist(), strict=True):
        spellings[key := identity(label)][key[1] or spelled(label)] += count
    wanted = {identity(name): place for place, name in reversed([*enumerate(order)])}
    keys = sorted(spellings, key=lambda key: (wanted.get(key, 0), _natural(key[0]), key[1]))
    names = [
        sorted(counts, key=lambda name: (-counts[name], name))
        for counts in map(spellings.get, keys)
        if counts
    ]
    code = {key: place for place, key in enumerate(keys)}
    codes = np.array([code[identity(label)] for label in given], np.int64)[places]
    return Coding(
        tuple(forms[0] for forms in names), codes, [forms for forms in names if len(forms) > 1]
    )


def numbered(names: Sequence[str]) -> dict[str, str]:
    """Each number's name. ImageNet has two classes called crane, so such names gain the number."""
    counts = Counter(names)
    return {str(n): name if counts[name] == 1 else f"{name} ({n})" for n, name in enumerate(names)}


def listed(labels: Collection[str]) -> str | None:
    """One of the distinct `labels` that is a list of several, if there is any."""
    for label in labels:
        inside = LIST.fullmatch(label.strip())
        if inside and not re.fullmatch(ONE, inside[1]):
            return label
    written = {label: " ".join(label.casefold().split()) for label in labels}
    known = set(written.values())
    for separator in (r"\s*[,;|]\s*", r"\s*(?:[/+&]|\band\b)\s*", r"\s+"):
        parts = {label: re.split(separator, written[label]) for label in labels}
        lists = {label: items for label, items in parts.items() if len(set(items)) > 1}
        uses = Counter(part for items in parts.values() for part in set(items))
        orders = Counter(items for items, _ in {(frozenset(o), tuple(o)) for o in lists.values()})
        # "red apple" and "green pear" share words too, but have as many as each other.
        is_free = "," in separator or (
            len(known) > len(uses) and len({*map(len, parts.values())}) > 2
        )
        for label, items in lists.items():
            is_shared = is_free and all(uses[part] > 1 for part in items)
            is_shared |= (
                "," in separator and not known.isdisjoint(items) and spelled(label) == label.strip()
            )
            if known.issuperset(items) or orders[frozenset(items)] > 1 or is_shared:
                return label
    return None


def unlisted(label: str) -> str:
    """A list of one label is that label."""
    inside = LIST.fullmatch(label.strip())
    return inside[1].strip().strip("'\"") if inside else label


def _natural(name: str) -> tuple[list[str | int], str]:
    parts = re.split(r"(^-\d{1,18}|\d{1,18})", name)
    return [int(part) if place % 2 else part for place, part in enumerate(parts)], name
