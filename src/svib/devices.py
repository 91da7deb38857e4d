"""The `device` parameter."""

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
    return torch.device(name)
