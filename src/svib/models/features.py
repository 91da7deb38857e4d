"""Features on disk: float32 [examples, width] for each split, in the split's order."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from svib.core.formats import empty_folder, growing_array, read_manifest, write_manifest


def features_file(folder: Path, split: str) -> Path:
    return folder / f"{split}.npy"


def save_features(folder: Path, shards: Mapping[str, Iterable[NDArray[Any]]]) -> None:
    empty_folder(folder)
    for split, parts in shards.items():
        with growing_array(features_file(folder, split)) as append:
            for part in parts:
                append(part)
    write_manifest(folder, width=part.shape[1])


def load_features(folder: Path, split: str, device: torch.device) -> torch.Tensor:
    read_manifest(folder)
    return torch.from_numpy(np.load(features_file(folder, split), mmap_mode="c")).to(device)
