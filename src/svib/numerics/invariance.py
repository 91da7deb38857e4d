"""Keeping a result's bits free of whatever shares its batch.

The store decides which heads are left to compute together. If that changed their rounding, a
resumed or extended run would end in other numbers than a fresh one. On a CPU, three rules prevent
it: products get whole blocks of rows, fused kernels get whole vectors, and MKL runs in the strict
mode that `open_device` asks for. GPU libraries choose kernels by shape, and allow no such rule.
"""

import numpy as np
import torch
from torch import Tensor

BLOCK = 16


def whole_blocks(count: int) -> int:
    return -(-count // BLOCK) * BLOCK


def padded(rows: Tensor, dim: int = 0) -> Tensor:
    """`rows`, followed by zeros up to a whole block. BLAS has other kernels for a few odd rows."""
    shape = list(rows.shape)
    shape[dim] = whole_blocks(shape[dim]) - shape[dim]
    return torch.cat([rows, rows.new_zeros(shape)], dim) if shape[dim] else rows


def squared_length(images: Tensor) -> Tensor:
    """In two short sums, since threads would share one long sum by the size of the batch."""
    return images.contiguous().square().sum(-1, keepdim=True).flatten(1).sum(1)


def softplus(values: Tensor) -> Tensor:
    """`F.softplus` rounds the last few elements of a tensor differently."""
    return torch.maximum(values, values.new_zeros(())) + (-values.abs()).exp().log1p()


def stream(seed: int, purpose: str) -> np.random.Generator:
    """It follows from a seed and a purpose alone."""
    return np.random.default_rng([seed, *purpose.encode()])
