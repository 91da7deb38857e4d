"""Features on disk: float32 [examples, width] for each split, in the split's order."""

from pathlib import Path
from typing import Any

import numpy as np
import torch

from svib.formats import read_manifest, write_manifest


def create_features(folder: Path, split: str, examples: int, width: int) -> np.memmap[Any, Any]:
    write_manifest(folder, width=width)
    return np.lib.format.open_memmap(folder / f"{split}.npy", "w+", np.float32, (examples, width))


def load_features(folder: Path, split: str, device: torch.device) -> torch.Tensor:
    read_manifest(folder)
    return torch.from_numpy(np.load(folder / f"{split}.npy", mmap_mode="c")).to(device)
