"""Labelled examples, in memory and on disk."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from svib.core.formats import (
    empty_folder,
    read_manifest,
    read_records,
    write_manifest,
    write_records,
)
from svib.data.decoding import CropSettings
from svib.data.image_files import ImageFiles
from svib.data.pairs import JOINT, joined, sides

SPLITS = ("train", "val", "test")
# A fourth split, of the held-out domains.
SHIFTED = "shifted"


@dataclass(frozen=True)
class Examples:
    """`ids` are rows of the source. `values` is str [n], float32 features [n, width], or uint8
    [n, channels, height, width], for which `ImageFiles` may stand in."""

    ids: NDArray[np.int64]
    labels: NDArray[np.int64]
    values: Any

    def __len__(self) -> int:
        return len(self.ids)

    def __getitem__(self, rows: slice | NDArray[Any]) -> "Examples":
        return Examples(self.ids[rows], self.labels[rows], self.values[rows])

    def __add__(self, other: "Examples") -> "Examples":
        if isinstance(self.values, ImageFiles):
            files = np.concatenate([self.values.files, other.values.files])
            values: Any = replace(self.values, files=files)
        else:
            values = np.concatenate([self.values, other.values])
        return Examples(np.r_[self.ids, other.ids], np.r_[self.labels, other.labels], values)

    @property
    def inputs(self) -> str:
        return {1: "text", 2: "features"}.get(self.values.ndim, "image")

    @property
    def is_text(self) -> bool:
        return self.inputs == "text"

    @property
    def is_paired(self) -> bool:
        return self.is_text and any(JOINT in text for text in self.values[:1])

    def loaded(self) -> "Examples":
        return replace(self, values=np.asarray(self.values))

    def batches(self, size: int) -> Iterator["Examples"]:
        parts = (self[start : start + size] for start in range(0, len(self), size))
        if not isinstance(self.values, ImageFiles):
            return parts
        crops = self.values.batches(size)
        return (replace(part, values=values) for part, values in zip(parts, crops, strict=True))

    def contents(self) -> NDArray[Any]:
        """An array that changes whenever the values do."""
        if isinstance(self.values, ImageFiles):
            return np.array([*self.values.cropping, *self.values.contents()], object)
        return np.asarray(self.values)


def by_turns(labels: NDArray[np.int64]) -> NDArray[np.intp]:
    """All rows, with the classes taking turns, so that any first part is nearly balanced."""
    return np.argsort(pd.Series(labels).groupby(labels).cumcount().to_numpy(), kind="stable")


def stored_cropping(manifest: dict[str, Any]) -> CropSettings | None:
    keys = {key: value for key, value in manifest.get("photos", {}).items() if key != "folder"}
    return CropSettings(**keys) if keys else None


@dataclass(frozen=True)
class Dataset:
    """`notes` say what reading left out. `groups` has the number of each example's group, by id.
    `white` is the value that was white in the user's arrays."""

    classes: tuple[str, ...]
    splits: dict[str, Examples]
    held_out: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    groups: "pd.Series | None" = None
    white: int | None = None

    @property
    def inputs(self) -> str:
        return self.splits["train"].inputs

    def save(self, folder: Path) -> None:
        empty_folder(folder)
        about: dict[str, Any] = {"inputs": self.inputs, "classes": self.classes}
        if isinstance(images := self.splits["train"].values, ImageFiles):
            about["photos"] = {"folder": images.folder, **images.cropping._asdict()}
        if self.held_out:
            about["held_out"] = self.held_out
        if self.notes:
            about["notes"] = self.notes
        if self.white:
            about["white"] = self.white
        write_manifest(folder, **about)
        for name, split in self.splits.items():
            table = pd.DataFrame({"example": split.ids, "label": split.labels})
            if self.groups is not None:
                table["group"] = self.groups[split.ids].to_numpy()
            if split.is_paired:
                table["text"], table["text_pair"] = zip(*map(sides, split.values), strict=True)
            elif split.is_text:
                table["text"] = split.values
            elif isinstance(split.values, ImageFiles):
                table = table.assign(file=split.values.files, digest=split.values.contents())
            else:
                np.save(folder / f"{name}.npy", split.values)
            write_records(folder / f"{name}.parquet", [table])

    @classmethod
    def load(cls, folder: Path) -> "Dataset":
        manifest = read_manifest(folder)
        splits, held_out = {}, tuple(manifest.get("held_out", ()))
        groups = []
        for name in (*SPLITS, SHIFTED) if held_out else SPLITS:
            table = read_records(folder / f"{name}.parquet")
            if "group" in table:
                groups.append(table.set_index("example")["group"])
            if "text_pair" in table:
                values: Any = np.array([*map(joined, table["text"], table["text_pair"])], object)
            elif manifest["inputs"] == "text":
                values = table["text"].to_numpy(object)
            elif cropping := stored_cropping(manifest):
                files = table["file"].to_numpy(object)
                digests = dict(zip(files, table["digest"], strict=True))
                values = ImageFiles(manifest["photos"]["folder"], files, cropping, digests)
            else:
                values = np.load(folder / f"{name}.npy", mmap_mode="r")
            splits[name] = Examples(table["example"].to_numpy(), table["label"].to_numpy(), values)
        notes, by_id = tuple(manifest.get("notes", ())), pd.concat(groups) if groups else None
        return cls(
            tuple(manifest["classes"]), splits, held_out, notes, by_id, manifest.get("white")
        )
