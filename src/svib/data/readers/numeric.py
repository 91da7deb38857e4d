"""Images, texts or ready-made features in a `.npz` file, or in a folder of `.npy` files."""

import zlib
from dataclasses import replace
from pathlib import Path
from tokenize import TokenError
from typing import Any
from zipfile import BadZipFile

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from svib.core.errors import UserError, first_line
from svib.core.section import MOST_SIDE
from svib.data.config import DataConfig
from svib.data.corpus import Corpus
from svib.data.depth import Span, about, eight_bits, white_of
from svib.data.pairs import joined
from svib.data.readers.array_roles import Roles
from svib.data.readers.assembly import assembled, checked_texts
from svib.data.readers.rows import LabelReader

CHANNELS = (1, 3)
DAMAGE = (OSError, EOFError, ValueError, RuntimeError, BadZipFile, TokenError, zlib.error)

Arrays = dict[str, NDArray[Any]]


def load_arrays(path: Path) -> Arrays:
    try:
        if path.is_dir():
            return {file.stem: np.load(file) for file in sorted(path.glob("[!.]*.npy"))}
        with path.open("rb") as file, np.lib.npyio.NpzFile(file) as arrays:
            return {name: np.asarray(array) for name, array in arrays.items()}
    except DAMAGE as error:
        raise UserError(
            f"cannot read {path} ({first_line(error)}); save arrays of numbers or strings with "
            "numpy.savez, since pickled objects are never loaded"
        ) from None


def read(config: DataConfig, path: Path) -> Corpus:
    arrays = {name: _decoded(a, config, f"{path}: {name}") for name, a in load_arrays(path).items()}
    roles = Roles(config, path, arrays)
    rows = LabelReader(config.model_copy(update={"label": None, "group": config.group and "group"}))
    parts = {}
    for split in sorted(roles.splits, key=lambda split: split != "train"):
        table = roles.table(split)
        parts[split] = rows.of(table, "label" if "label" in table.headers else None)
    parts = dict(sorted(parts.items()))
    inputs = {
        name: arrays[name] if len(part) == len(arrays[name]) else arrays[name][part.index]
        for split, part in parts.items()
        if len(part) and (name := roles.names["x", split])
    }
    whites, remarks = _whites(config, path, list(inputs.values()))
    values = [
        as_values(x, f"{path}: {n}", whites.get(x.dtype.kind == "f")) for n, x in inputs.items()
    ]
    if len({block.shape[1:] for block in values}) > 1:
        raise UserError(f"{path}: {' and '.join(inputs)} have different shapes; match them")
    every = np.concatenate(values) if len(values) > 1 else next(iter(values), None)
    corpus = assembled(config, every, pd.concat(parts.values()), rows.names.values(), rows.declared)
    corpus = replace(corpus, white=max(whites.values(), default=None))
    return corpus.noting([*roles.skipped, *rows.skipped], remarks)


def _decoded(array: NDArray[Any], config: DataConfig, where: str) -> NDArray[Any]:
    if array.dtype.kind != "S" or not array.ndim:
        return array
    try:
        return np.strings.decode(array, config.encoding or "utf-8")
    except UnicodeError:
        raise UserError(f"{where} is not UTF-8; name its encoding in --encoding") from None


def _whites(
    config: DataConfig, path: Path, inputs: list[NDArray[Any]]
) -> tuple[dict[bool, int], list[str]]:
    """By whether the images are floats."""
    deep = [
        x
        for x in inputs
        if x.ndim > 2 and x.size and x.dtype.kind in "buif" and x.dtype != np.uint8
    ]
    whites, remarks = {}, []
    for is_float in {x.dtype.kind == "f" for x in deep}:
        spans = [Span.of(x) for x in deep if (x.dtype.kind == "f") == is_float]
        try:
            whites[is_float] = config.white or white_of(spans)
        except ValueError as error:
            raise UserError(
                f"{path}: x holds no pixels: {error}; undo any normalisation, or give the value "
                "of white in --white or data.white"
            ) from None
        remarks += [about(whites[is_float], max(s.high for s in spans))] * (not config.white)
    return whites, remarks


def as_values(array: NDArray[Any], where: str, white: int | None = None) -> NDArray[Any]:
    """Strings, float32 features [n, width], or uint8 images [n, channels, height, width]."""
    if array.dtype.kind in "UO" and array.shape[1:] in ((), (2,)) and array.ndim:
        columns = array.reshape(len(array), -1).T if array.size else [array]
        first, *second = (
            checked_texts(c.tolist(), range(len(c)), f"{where}, row ") for c in columns
        )
        return np.array([*map(joined, first, *second)], object) if second else first
    if array.ndim not in (2, 3, 4) or array.dtype.kind not in "buif" or not array.size:
        raise UserError(
            f"{where} is {array.dtype} of shape {array.shape}; give features as [examples, width], "
            "or images as [examples, height, width] with or without channels"
        )
    if array.ndim == 2:
        with np.errstate(over="ignore"):
            features = array.astype(np.float32)
        if not (finite := np.isfinite(features).all(1)).all():
            raise UserError(f"{where}[{finite.argmin()}] is not finite; mend or remove it")
        return features
    try:
        return eight_bits(channels_first(array, where), white)
    except ValueError as error:
        raise UserError(f"{where} holds no pixels: {error}; undo any normalisation") from None


def channels_first(images: NDArray[Any], where: str) -> NDArray[Any]:
    if images.ndim == 3:
        images = images[:, None]
    elif images.shape[1] not in CHANNELS:
        images = images.transpose(0, 3, 1, 2)
    if images.shape[1] not in CHANNELS:
        raise UserError(f"{where} has neither 1 nor 3 channels; convert it to grey or RGB")
    if max(images.shape[2:]) > MOST_SIDE:
        raise UserError(f"{where} has a side of over {MOST_SIDE} pixels; make the images smaller")
    return np.ascontiguousarray(images)
