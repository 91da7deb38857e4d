"""Float32 products through oneDNN, which PyTorch ships but uses only for convolutions.

It uses the full width of any x86 CPU, where MKL reaches half of it on AMD's, and it can keep
weights in the order in which it reads them. These are the operators that `torch.compile` emits.
"""

import platform
from typing import Any

import torch
from torch import Tensor

AVAILABLE = torch.backends.mkldnn.is_available() and platform.machine() in ("x86_64", "AMD64")
ops: Any = torch.ops.mkldnn


def suits(values: Tensor) -> bool:
    plain = values.dtype == torch.float32 and not torch.is_autocast_enabled("cpu")
    return AVAILABLE and values.is_cpu and plain


def linear(rows: Tensor, weight: Tensor, bias: Tensor | None = None, gelu: bool = False) -> Tensor:
    """`rows @ weight.T + bias`, without a gradient."""
    product: Tensor = ops._linear_pointwise(
        rows, weight, bias, "gelu" if gelu else "none", [], "none" if gelu else ""
    )
    return product
