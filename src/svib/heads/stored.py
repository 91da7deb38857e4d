"""Trained heads on disk, a file each."""

from pathlib import Path

from safetensors.torch import load_file, save_file
from torch import nn

from svib.heads.bank import Weights


def save_head(folder: Path, name: str, weights: Weights) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    tensors = {key: value.cpu().contiguous() for key, value in weights.items()}
    save_file(tensors, folder / f"{name}.safetensors")


def load_head(folder: Path, name: str) -> Weights:
    return load_file(folder / f"{name}.safetensors")


def has_head(folder: Path, name: str) -> bool:
    return (folder / f"{name}.safetensors").exists()


def linear_head(linear: nn.Linear) -> Weights:
    """A backbone's own classifier, as a head without an encoder."""
    return {"classifier_weight": linear.weight.detach().T, "classifier_bias": linear.bias.detach()}
