"""Trained heads on disk, a file each, and features, as float32 [examples, width] for each split."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from safetensors.torch import load_file, save
from torch import Tensor, nn

from svib.core.formats import empty_folder, growing_array, read_manifest, write_manifest


def head_file(folder: Path, name: str) -> Path:
    return folder / f"{name}.safetensors"


def head_bytes(weights: dict[str, Tensor]) -> bytes:
    return save({key: value.cpu().contiguous() for key, value in weights.items()})


def load_head(folder: Path, name: str) -> dict[str, Tensor]:
    return load_file(head_file(folder, name))


def linear_head(linear: nn.Linear, layer: str = "classifier") -> dict[str, Tensor]:
    """A backbone's own classifier, as a head without an encoder."""
    bias = linear.weight.new_zeros(len(linear.weight)) if linear.bias is None else linear.bias
    return {f"{layer}_weight": linear.weight.detach().T, f"{layer}_bias": bias.detach()}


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
