"""Faster arithmetic for the products of one piece of work. Results stay float32 tensors."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import torch
from torch import Tensor

_current = ContextVar("precision", default="float32")


def current() -> str:
    return _current.get()


@contextmanager
def computing_in(precision: str) -> Iterator[None]:
    """`tf32` holds for every product on CUDA, and `bfloat16` for those inside `lowered`."""
    switches: list[Any] = [torch.backends.cuda.matmul, torch.backends.cudnn]
    before, token = [switch.allow_tf32 for switch in switches], _current.set(precision)
    try:
        for switch in switches:
            switch.allow_tf32 = precision == "tf32"
        yield
    finally:
        _current.reset(token)
        for switch, value in zip(switches, before, strict=True):
            switch.allow_tf32 = value


def lowered(compute: Callable[..., Tensor], first: Tensor, *others: Any) -> Tensor:
    """`compute(first, *others)` in the current precision."""
    if current() != "bfloat16":
        return compute(first, *others)
    # A CUDA graph must not hold on to a cast copy of weights that change.
    with torch.autocast(first.device.type, torch.bfloat16, cache_enabled=False):
        return compute(first, *others).float()
