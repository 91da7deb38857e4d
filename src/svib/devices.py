"""The `device` parameter."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from svib.errors import UserError


def open_device(name: str) -> torch.device:
    """Resolve `name`, and set the process to repeatable float32 arithmetic on it."""
    present = {
        "cuda": torch.cuda.is_available(),
        "mps": torch.backends.mps.is_available(),
        "cpu": True,
    }
    if name == "auto":
        name = "cuda" if present["cuda"] else "cpu"
    if not present[name]:
        raise UserError(f"params.yaml: device: PyTorch finds no {name} device; use auto or cpu")
    # cuDNN defaults to TF32, whose error is larger than the margin of a minimal attack.
    torch.backends.cudnn.allow_tf32 = False
    torch.backends.cudnn.deterministic = True
    os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
    # Read at the first product. Otherwise a row's sum depends on the threads and the other rows.
    os.environ.setdefault("MKL_CBWR", "AUTO,STRICT")
    return torch.device(name)


@contextmanager
def repeatable_gradients(device: torch.device) -> Iterator[None]:
    """On CUDA, the gradients of attention and embeddings are otherwise summed in any order."""
    if device.type != "cuda" or torch.are_deterministic_algorithms_enabled():
        yield
        return
    torch.use_deterministic_algorithms(True)
    try:
        yield
    finally:
        torch.use_deterministic_algorithms(False)
