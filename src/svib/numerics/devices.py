"""The `device` parameter."""

import ctypes
import os
import platform
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch

from svib.core.errors import UserError

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3


def resolve_device(name: str, where: str = "params.yaml: device") -> str:
    present = {
        "cuda": torch.cuda.is_available(),
        "mps": torch.backends.mps.is_available(),
        "cpu": True,
    }
    if name == "auto":
        name = "cuda" if present["cuda"] else "cpu"
    if not present[name]:
        raise UserError(f"{where}: PyTorch finds no {name} device; use auto or cpu")
    return name


def open_device(name: str) -> torch.device:
    """Resolve `name`, and set the process to repeatable float32 arithmetic on it."""
    # cuDNN defaults to TF32, whose error is larger than the margin of a minimal attack.
    torch.backends.cudnn.allow_tf32 = False
    torch.backends.cudnn.deterministic = True
    os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
    # Read at the first product. Otherwise a row's sum depends on the threads and the other rows.
    os.environ.setdefault("MKL_CBWR", "AUTO,STRICT")
    _keep_freed_memory()
    return torch.device(resolve_device(name))


def _keep_freed_memory() -> None:
    """glibc would hand large tensors back to the system, and fault them in again at each step."""
    if platform.libc_ver()[0] == "glibc":
        for option, size in ((M_MMAP_THRESHOLD, 2**25), (M_TRIM_THRESHOLD, 2**30)):
            ctypes.CDLL(None).mallopt(option, size)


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


def timed(work: Callable[[], Any], device: torch.device) -> tuple[float, Any]:
    wait = torch.get_device_module(device).synchronize
    wait()
    start = time.perf_counter()
    result = work()
    wait()
    return time.perf_counter() - start, result
