"""Image files as square crops."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from svib.errors import UserError, first_line


def read_crop(path: Path, size: int) -> NDArray[np.uint8]:
    """[3, size, size]: the short side resized to `size`, and the centre cut out, as the paper's
    code has torchvision do."""
    try:
        with Image.open(path) as opened:
            image = opened.convert("RGB")
    except OSError as error:
        raise UserError(f"cannot read {path} ({first_line(error)}); mend or remove it") from error
    width, height = (int(size * side / min(image.size)) for side in image.size)
    left, top = (round((side - size) / 2) for side in (width, height))
    pixels = np.asarray(image.resize((width, height), Image.Resampling.BILINEAR))
    return pixels[top : top + size, left : left + size].transpose(2, 0, 1)


def read_crops(paths: Sequence[Path], size: int, batch: int) -> Iterator[NDArray[np.uint8]]:
    """Batches in order. Threads read the next one while the caller works on this one."""
    with ThreadPoolExecutor() as pool:

        def start(first: int) -> Iterator[NDArray[np.uint8]]:
            return pool.map(partial(read_crop, size=size), paths[first : first + batch])

        ahead = start(0)
        for first in range(0, len(paths), batch):
            current, ahead = ahead, start(first + batch)
            yield np.stack(list(current))
