"""A source as read, before it is split."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from svib.data.examples import Examples


class Skipped(NamedTuple):
    name: str
    reason: str


@dataclass(frozen=True)
class Corpus:
    """`test` and `val` are the official splits, if any. `domains` names the domain of each
    id, and `columns` the headers that were read. `groups` numbers the group of each id.
    `remarks` say what reading took for granted. `side` is the median short side of its images, and
    `white` the value that was white in its arrays. `pretrained_on` says that the usual backbones
    were trained on its training set."""

    classes: tuple[str, ...]
    pool: Examples
    test: Examples | None = None
    val: Examples | None = None
    domains: NDArray[Any] | None = None
    groups: NDArray[np.int64] | None = None
    remarks: tuple[str, ...] = ()
    skipped: tuple[Skipped, ...] = ()
    columns: dict[str, str] = field(default_factory=dict)
    side: int | None = None
    white: int | None = None
    pretrained_on: bool = False

    def noting(self, skipped: Iterable[Skipped] = (), remarks: Iterable[str] = ()) -> "Corpus":
        skipped, remarks = dict.fromkeys([*self.skipped, *skipped]), [*self.remarks, *remarks]
        return replace(self, skipped=tuple(skipped), remarks=tuple(dict.fromkeys(remarks)))

    @classmethod
    def official(cls, classes: tuple[str, ...], *parts: tuple[NDArray[Any], Any]) -> "Corpus":
        """From the labels and values of the training set and of the test set."""
        (labels, values), (test_labels, test_values) = parts
        ids, test_ids = np.split(np.arange(len(labels) + len(test_labels)), [len(labels)])
        pool = Examples(ids, labels.astype(np.int64), values)
        return cls(classes, pool, Examples(test_ids, test_labels.astype(np.int64), test_values))

    @property
    def parts(self) -> dict[str, Examples]:
        """By the names of their fields."""
        parts = {"pool": self.pool, "val": self.val, "test": self.test}
        return {name: part for name, part in parts.items() if part is not None}
