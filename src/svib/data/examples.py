"""Labelled examples, in memory and on disk."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from svib.data.photos import Photos
from svib.formats import empty_folder, read_manifest, read_records, write_manifest, write_records

SPLITS = ("train", "val", "test")
# A fourth split, of the held-out domains.
SHIFTED = "shifted"


@dataclass(frozen=True)
class Examples:
    """`ids` are rows of the source. `values` is str [n], or uint8 [n, channels, height, width],
    for which `Photos` may stand in."""

    ids: NDArray[np.int64]
    labels: NDArray[np.int64]
    values: Any

    def __len__(self) -> int:
        return len(self.ids)

    def __getitem__(self, rows: slice | NDArray[Any]) -> "Examples":
        return Examples(self.ids[rows], self.labels[rows], self.values[rows])

    def __add__(self, other: "Examples") -> "Examples":
        pairs = zip(vars(self).values(), vars(other).values(), strict=True)
        return Examples(*map(np.concatenate, pairs))

    @property
    def is_text(self) -> bool:
        return bool(self.values.ndim == 1)

    def loaded(self) -> "Examples":
        return replace(self, values=np.asarray(self.values))

    def batches(self, size: int) -> Iterator["Examples"]:
        parts = (self[start : start + size] for start in range(0, len(self), size))
        if not isinstance(self.values, Photos):
            return parts
        crops = self.values.batches(size)
        return (replace(part, values=values) for part, values in zip(parts, crops, strict=True))

    def contents(self) -> NDArray[Any]:
        """An array that changes whenever the values do."""
        if isinstance(self.values, Photos):
            return np.array(
                [self.values.size, self.values.upright, *self.values.contents()], object
            )
        return np.asarray(self.values)


@dataclass(frozen=True)
class Corpus:
    """A source as read. `test` is its official test set, if it has one. `domains` names the domain
    of each id."""

    classes: tuple[str, ...]
    pool: Examples
    test: Examples | None = None
    domains: NDArray[Any] | None = None

    @classmethod
    def official(cls, classes: tuple[str, ...], *parts: tuple[NDArray[Any], Any]) -> "Corpus":
        """From the labels and values of the training set and of the test set."""
        (labels, values), (test_labels, test_values) = parts
        ids, test_ids = np.split(np.arange(len(labels) + len(test_labels)), [len(labels)])
        pool = Examples(ids, labels.astype(np.int64), values)
        return cls(classes, pool, Examples(test_ids, test_labels.astype(np.int64), test_values))


@dataclass(frozen=True)
class Dataset:
    classes: tuple[str, ...]
    splits: dict[str, Examples]
    held_out: tuple[str, ...] = ()

    @property
    def inputs(self) -> str:
        return "text" if self.splits["train"].is_text else "image"

    def save(self, folder: Path) -> None:
        empty_folder(folder)
        about: dict[str, Any] = {"inputs": self.inputs, "classes": self.classes}
        if isinstance(photos := self.splits["train"].values, Photos):
            about["photos"] = {
                "folder": photos.folder,
                "size": photos.size,
                "upright": photos.upright,
            }
        if self.held_out:
            about["held_out"] = self.held_out
        write_manifest(folder, **about)
        for name, split in self.splits.items():
            table = pd.DataFrame({"example": split.ids, "label": split.labels})
            if split.is_text:
                table["text"] = split.values
            elif isinstance(split.values, Photos):
                table = table.assign(file=split.values.files, digest=split.values.contents())
            else:
                np.save(folder / f"{name}.npy", split.values)
            write_records(folder / f"{name}.parquet", [table])

    @classmethod
    def load(cls, folder: Path) -> "Dataset":
        manifest = read_manifest(folder)
        splits, held_out = {}, tuple(manifest.get("held_out", ()))
        for name in (*SPLITS, SHIFTED) if held_out else SPLITS:
            table = read_records(folder / f"{name}.parquet")
            if manifest["inputs"] == "text":
                values = table["text"].to_numpy(object)
            elif "photos" in manifest:
                files = table["file"].to_numpy(object)
                digests = dict(zip(files, table["digest"], strict=True))
                values = Photos(files=files, digests=digests, **manifest["photos"])
            else:
                values = np.load(folder / f"{name}.npy", mmap_mode="r")
            splits[name] = Examples(table["example"].to_numpy(), table["label"].to_numpy(), values)
        return cls(tuple(manifest["classes"]), splits, held_out)
