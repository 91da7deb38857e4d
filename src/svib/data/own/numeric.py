"""Images or ready-made features in a `.npz` file, or in a folder of `.npy` files."""

from dataclasses import replace
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
from numpy.typing import NDArray

from svib.config.section import MOST_SIDE
from svib.data.corpus import Corpus, Skipped
from svib.data.labels import split_named, words
from svib.data.own.assembly import assembled, checked_texts
from svib.data.pictures import eight_bits
from svib.errors import UserError, first_line

ROLES = {
    "classes": {"classes", "names"},
    "y": {"y", "label", "labels", "target", "targets"},
    "x": {"x", "images", "image", "features", "embeddings", "inputs", "data"},
}
CHANNELS = (1, 3)


def load_arrays(path: Path) -> dict[str, NDArray[Any]]:
    try:
        if path.is_dir():
            return {file.stem: np.load(file) for file in sorted(path.glob("[!.]*.npy"))}
        with path.open("rb") as file, np.lib.npyio.NpzFile(file) as arrays:
            return dict(arrays)
    except (OSError, EOFError, ValueError, BadZipFile) as error:
        raise UserError(
            f"cannot read {path} ({first_line(error)}); save arrays of numbers or strings with "
            "numpy.savez, since pickled objects are never loaded"
        ) from None


def read(path: Path) -> Corpus:
    arrays, found, skipped = load_arrays(path), dict[tuple[str, str], str](), []
    for name in arrays:
        role = next((role for role, usual in ROLES.items() if words(name) & usual), None)
        if role is None:
            skipped.append(Skipped(name, "neither inputs nor labels, by its name"))
        elif (other := found.setdefault((role, split_named(name) or "train"), name)) != name:
            raise UserError(f"{path} holds both {other} and {name}; remove or rename one")
    splits = sorted({split for role, split in found if role != "classes"})
    if not splits or any((role, split) not in found for role in "xy" for split in splits):
        raise UserError(
            f"{path} holds {', '.join(arrays) or 'no arrays'}; it needs inputs and labels named x "
            "and y, or x_train, y_train, x_test and y_test"
        )
    names = arrays[found["classes", "train"]].astype(str) if ("classes", "train") in found else None
    xs, ys = [], []
    for split in splits:
        x, y = found["x", split], found["y", split]
        xs.append(as_values(arrays[x], f"{path}: {x}"))
        ys.append(_labels(arrays[y], names, f"{path}: {y}"))
        if len(xs[-1]) != len(ys[-1]):
            raise UserError(f"{path}: {x} has {len(xs[-1])} rows and {y} {len(ys[-1])}; match them")
        if xs[-1].shape[1:] != xs[0].shape[1:]:
            raise UserError(
                f"{path}: {x} has another shape than {found['x', splits[0]]}; match them"
            )
    each = [split for split, y in zip(splits, ys, strict=True) for _ in y]
    order = () if names is None else list(names)
    corpus = assembled(np.concatenate(xs), np.concatenate(ys), each, order)
    return replace(corpus, skipped=tuple(skipped))


def as_values(array: NDArray[Any], where: str) -> NDArray[Any]:
    """Strings, float32 features [n, width], or uint8 images [n, channels, height, width]."""
    if array.ndim == 1 and array.dtype.kind in "UO":
        return checked_texts(array.tolist(), lambda place: f"{where}[{place}]")
    if array.ndim not in (2, 3, 4) or array.dtype.kind not in "buif" or not array.size:
        raise UserError(
            f"{where} is {array.dtype} of shape {array.shape}; give features as [examples, width], "
            "or images as [examples, height, width] with or without channels"
        )
    if array.ndim == 2:
        features = array.astype(np.float32)
        if not (finite := np.isfinite(features).all(1)).all():
            raise UserError(f"{where}[{finite.argmin()}] is not finite; mend or remove it")
        return features
    try:
        return eight_bits(channels_first(array, where))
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


def _labels(array: NDArray[Any], names: NDArray[Any] | None, where: str) -> NDArray[Any]:
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    elif array.ndim == 2 and np.isin(array, (0, 1)).all() and (array.sum(1) == 1).all():
        array = array.argmax(1)
    if array.ndim != 1:
        raise UserError(f"{where} has the shape {array.shape}; give one label for each example")
    if array.dtype.kind == "f" and not (finite := np.isfinite(array)).all():
        raise UserError(f"{where}[{finite.argmin()}] is no label; mend or remove it")
    if names is None or array.dtype.kind in "SU":
        return array.astype(str)
    if not (known := np.isin(array, range(len(names)))).all():
        raise UserError(f"{where}[{known.argmin()}] is none of the {len(names)} classes; mend it")
    return np.asarray(names[array.astype(int)])
