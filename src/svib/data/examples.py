"""Labelled examples, in memory and on disk."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from svib.formats import empty_folder, read_manifest, read_records, write_manifest, write_records

SPLITS = ("train", "val", "test")


@dataclass(frozen=True)
class Examples:
    """`ids` are rows of the source. `values` is uint8 [n, channels, height, width], or str [n]."""

    ids: NDArray[np.int64]
    labels: NDArray[np.int64]
    values: NDArray[Any]

    def __len__(self) -> int:
        return len(self.ids)

    def __getitem__(self, rows: slice | NDArray[Any]) -> "Examples":
        return Examples(self.ids[rows], self.labels[rows], self.values[rows])

    @property
    def is_text(self) -> bool:
        return self.values.ndim == 1


@dataclass(frozen=True)
class Dataset:
    classes: tuple[str, ...]
    splits: dict[str, Examples]

    @property
    def inputs(self) -> str:
        return "text" if self.splits["train"].is_text else "image"

    def save(self, folder: Path) -> None:
        empty_folder(folder)
        write_manifest(folder, inputs=self.inputs, classes=self.classes)
        for name, split in self.splits.items():
            table = pd.DataFrame({"example": split.ids, "label": split.labels})
            if split.is_text:
                table["text"] = split.values
            else:
                np.save(folder / f"{name}.npy", split.values)
            write_records(folder / f"{name}.parquet", [table])

    @classmethod
    def load(cls, folder: Path) -> "Dataset":
        manifest = read_manifest(folder)
        splits = {}
        for name in SPLITS:
            table = read_records(folder / f"{name}.parquet")
            if manifest["inputs"] == "text":
                values = table["text"].to_numpy(object)
            else:
                values = np.load(folder / f"{name}.npy", mmap_mode="r")
            splits[name] = Examples(table["example"].to_numpy(), table["label"].to_numpy(), values)
        return cls(tuple(manifest["classes"]), splits)
