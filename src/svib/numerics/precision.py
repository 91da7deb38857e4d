"""Faster arithmetic for the products of one piece of work. Results stay float32 tensors."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import torch
from torch import Tensor

_backends: Any = torch.backends
ON_CUDA = _backends.cuda.matmul, _backends.cudnn.conv, _backends.cudnn.rnn
ON_CPU = _backends.mkldnn.matmul, _backends.mkldnn.conv, _backends.mkldnn.rnn
SWITCHES = ON_CUDA + ON_CPU

_current = ContextVar("precision", default="float32")


def current() -> str:
    return _current.get()


@contextmanager
def computing_in(precision: str) -> Iterator[None]:
    """`tf32` holds for every product on CUDA, and `bfloat16` for those inside `lowered`. Whatever
    the caller has set is set aside, and comes back afterwards."""
    before = [switch.fp32_precision for switch in SWITCHES]
    older, token = _older_switches(), _current.set(precision)
    try:
        tf32 = precision == "tf32"
        wanted = ["tf32" if tf32 else "ieee"] * len(ON_CUDA) + ["ieee"] * len(ON_CPU)
        _set("high" if tf32 else "highest", tf32, wanted)
        yield
    finally:
        _current.reset(token)
        _set(*older, before)


def _older_switches() -> tuple[str, bool]:
    """PyTorch refuses to show them while they disagree with the newer ones, which this resets."""
    for switch in SWITCHES:
        switch.fp32_precision = "ieee"
    try:
        cudnn = torch.backends.cudnn.allow_tf32
    except RuntimeError:
        cudnn = True
    return torch.get_float32_matmul_precision(), cudnn


def _set(matmul: str, cudnn: bool, values: list[str]) -> None:
    """Both generations of switches, since libraries read either."""
    torch.set_float32_matmul_precision(matmul)
    torch.backends.cudnn.allow_tf32 = cudnn
    for switch, value in zip(SWITCHES, values, strict=True):
        switch.fp32_precision = "none"  # It then follows `torch.backends.fp32_precision`.
        if switch.fp32_precision != value:
            switch.fp32_precision = value


def lowered(compute: Callable[..., Tensor], first: Tensor, *others: Any) -> Tensor:
    """`compute(first, *others)` in the current precision."""
    if current() != "bfloat16":
        return compute(first, *others)
    # A CUDA graph must not hold on to a cast copy of weights that change.
    with torch.autocast(first.device.type, torch.bfloat16, cache_enabled=False):
        return compute(first, *others).float()
