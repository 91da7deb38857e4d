"""All of MNIST, from the hub or from Keras's `mnist.npz`."""

from io import BytesIO
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from svib.core.errors import UserError
from svib.data.config import DataConfig
from svib.data.corpus import Corpus
from svib.data.locations import existing, hub_splits
from svib.data.readers.numeric import load_arrays

DIGITS = tuple("0123456789")
HUB = "ylecun/mnist", "77f3279092a1c1579b2250db8eafed0ad422088c", "mnist"
CURE = (
    "set data.path to a copy of https://storage.googleapis.com/tensorflow/tf-keras-datasets/"
    "mnist.npz, which holds x_train, y_train, x_test and y_test"
)

Part = tuple[NDArray[Any], NDArray[Any]]


def read(config: DataConfig) -> Corpus:
    parts = _from_hub() if config.path is None else _from_file(config.path)
    return Corpus.official(DIGITS, *((y, x.reshape(-1, 1, 28, 28)) for y, x in parts))


def _from_hub() -> list[Part]:
    return [
        (
            table["label"].to_numpy(),
            np.array([Image.open(BytesIO(cell["bytes"])) for cell in table["image"]]),
        )
        for table in hub_splits(*HUB, CURE)
    ]


def _from_file(path: str) -> list[Part]:
    arrays = load_arrays(existing(path, CURE))
    try:
        parts = [(arrays[f"y_{name}"], arrays[f"x_{name}"]) for name in ("train", "test")]
    except KeyError as error:
        raise UserError(f"{path} lacks {error}; {CURE}") from None
    for labels, pixels in parts:
        fits = pixels.size == 28 * 28 * len(labels) and labels.ndim == 1
        if not (fits and pixels.dtype == np.uint8 and np.isin(labels, range(10)).all()):
            raise UserError(f"{path} should hold uint8 images of 28 x 28, labelled 0 to 9; {CURE}")
    return parts
