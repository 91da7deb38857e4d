"""Float32 products through oneDNN, which PyTorch ships but uses only for convolutions.

It uses the full width of any x86 CPU, where MKL reaches half of it on AMD's, and it can keep
weights in the order in which it reads them. These are the operators that `torch.compile` emits.
They are private, so they are used only where they give what the public ones do.
"""

import platform
import sys
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

ops: Any = torch.ops.mkldnn

type Geometry = tuple[Sequence[int], Sequence[int], Sequence[int], int]
"""A convolution's padding, stride, dilation and groups."""


def suits(values: Tensor) -> bool:
    plain = values.dtype == torch.float32 and not torch.is_autocast_enabled("cpu")
    return values.is_cpu and plain and is_sound()


def linear(rows: Tensor, weight: Tensor, bias: Tensor | None = None, gelu: bool = False) -> Tensor:
    """`rows @ weight.T + bias`, without a gradient."""
    product: Tensor = ops._linear_pointwise(
        rows, weight, bias, "gelu" if gelu else "none", [], "none" if gelu else ""
    )
    return product


def reordered_linear(weight: Tensor) -> Tensor:
    reordered: Tensor = ops._reorder_linear_weight(weight, 512)
    return reordered


def convolve(
    images: Tensor, weight: Tensor, bias: Tensor | None, geometry: Geometry, relu: bool
) -> Tensor:
    images = images.contiguous(memory_format=torch.channels_last)
    convolved: Tensor = ops._convolution_pointwise(
        images, weight, bias, *geometry, "relu" if relu else "none", [], ""
    )
    return convolved


def reordered_convolution(weight: Tensor, geometry: Geometry, images: torch.Size) -> Tensor:
    weight = weight.contiguous(memory_format=torch.channels_last)
    reordered: Tensor = ops._reorder_convolution_weight(weight, *geometry, images)
    return reordered


@cache
def is_sound() -> bool:
    if not (torch.backends.mkldnn.is_available() and platform.machine() in ("x86_64", "AMD64")):
        return False
    try:
        for ours, public in _trials():
            torch.testing.assert_close(ours, public, atol=1e-5, rtol=1e-5)
    except Exception:  # A private operator may be gone, or take or give something else.
        print("This PyTorch's oneDNN operators do not work; using slower ones.", file=sys.stderr)
        return False
    return True


def _trials() -> Iterator[tuple[Tensor, Tensor]]:
    def values(*shape: int) -> Tensor:
        """Eighths, whose products are exact whatever precision the caller has asked for."""
        whole = torch.randint(-4, 5, shape, generator=generator, device="cpu")
        return whole.float() / 8

    generator = torch.Generator().manual_seed(0)
    rows, weight, bias = values(5, 19), values(6, 19), values(6)
    product = F.linear(rows, weight, bias)
    yield linear(rows, weight, bias), product
    yield linear(rows, weight.T.contiguous().T), product - bias
    yield linear(rows, reordered_linear(weight), bias, gelu=True), F.gelu(product)
    images, kernels = values(2, 4, 9, 11), values(6, 2, 3, 2)
    geometry = padding, stride, dilation, groups = (1, 0), (2, 1), (1, 2), 2
    convolved = F.conv2d(images, kernels, bias, stride, padding, dilation, groups)
    reordered = reordered_convolution(kernels, geometry, images.shape)
    yield convolve(images, reordered, bias, geometry, relu=False), convolved
    yield convolve(images, reordered, bias, geometry, relu=True), convolved.relu()
