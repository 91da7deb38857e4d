"""Named arrays as bytes, without pickling."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from safetensors.numpy import load, save

Arrays = dict[str, NDArray[Any]]


def pack(arrays: Mapping[str, ArrayLike]) -> bytes:
    """An array of objects is a column of strings, or of arrays of one shape, with None for gaps."""
    plain: Arrays = {}
    for name, values in arrays.items():
        array = np.asarray(values, order="C")
        if array.dtype != object:
            plain[name] = array
        elif any(isinstance(cell, np.ndarray) for cell in array):
            plain[f"{name}:present"] = np.array([cell is not None for cell in array])
            plain[f"{name}:stack"] = np.array([cell for cell in array if cell is not None])
        else:
            plain[f"{name}:json"] = np.frombuffer(json.dumps(list(array)).encode(), np.uint8)
    return save(plain)


def unpack(content: bytes) -> Arrays:
    plain, arrays = load(content), {}
    for label, array in sorted(plain.items()):
        name, _, form = label.partition(":")
        if not form:
            arrays[name] = array
        elif form == "json":
            arrays[name] = np.array(json.loads(array.tobytes()), object)
        elif form == "present":
            arrays[name] = np.full(len(array), None)
            for row, cell in zip(np.flatnonzero(array), plain[f"{name}:stack"], strict=True):
                arrays[name][row] = cell
    return arrays


def prefixed(prefix: str, arrays: Mapping[str, Any]) -> dict[str, Any]:
    return {f"{prefix}/{name}": array for name, array in arrays.items()}


def section(prefix: str, arrays: Mapping[str, Any]) -> dict[str, Any]:
    """Undoes `prefixed`, and leaves out the other arrays."""
    start = f"{prefix}/"
    return {name.removeprefix(start): a for name, a in arrays.items() if name.startswith(start)}
