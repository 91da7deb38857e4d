"""Trained heads on disk, a file each."""

from pathlib import Path

from safetensors.torch import load_file, save
from torch import Tensor, nn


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
