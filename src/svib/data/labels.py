"""Classes and splits from the names that people give them."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

SPLIT_WORDS = {
    **dict.fromkeys(["train", "training"], "train"),
    **dict.fromkeys(["val", "valid", "validation", "dev"], "val"),
    **dict.fromkeys(["test", "testing"], "test"),
}


def words(name: str) -> set[str]:
    return set(re.findall("[a-z]+", name.lower()))


def split_named(name: str) -> str | None:
    """The split that a folder, file or array such as `x_train` belongs to."""
    splits = {SPLIT_WORDS[word] for word in words(name) & SPLIT_WORDS.keys()}
    return splits.pop() if len(splits) == 1 else None


def spelled(label: object) -> str:
    """Without what a spreadsheet or a file system adds: 1.0, 1,00 and 1.0e+00 are 1."""
    text = " ".join(unicodedata.normalize("NFC", str(label)).split())
    if re.fullmatch(r"-?\d(\.\d+)?[eE]\+\d\d?", text) and (value := float(text)).is_integer():
        return str(int(value))
    return re.sub(r"^(-?\d+)(\.0+|,00?)$", r"\1", text)


def coded(
    labels: Iterable[object], order: Sequence[str] = ()
) -> tuple[tuple[str, ...], NDArray[np.int64]]:
    """The classes, and each label's place among them. Letter case makes no difference, and a class
    has its most common spelling. They follow `order`, or else are sorted with 2 before 10."""
    given = [str(label) for label in labels]
    counts = Counter[str]()
    for label, count in Counter(given).items():
        counts[spelled(label)] += count
    names: dict[str, str] = {}
    for name in sorted(counts, key=lambda name: (-counts[name], name)):
        names.setdefault(name.casefold(), name)
    wanted = {spelled(name).casefold(): place for place, name in enumerate(order)}
    keys = sorted(names, key=lambda key: (wanted.get(key, 0), _natural(key)))
    places = {key: place for place, key in enumerate(keys)}
    codes = {label: places[spelled(label).casefold()] for label in set(given)}
    return tuple(names[key] for key in keys), np.array([codes[label] for label in given], np.int64)


def _natural(name: str) -> tuple[list[str | int], str]:
    parts = re.split(r"(^-\d{1,18}|\d{1,18})", name)
    return [int(part) if place % 2 else part for place, part in enumerate(parts)], name
