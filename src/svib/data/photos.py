"""Image files as square crops, which stay in the user's folder until they are needed."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from hashlib import sha256
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from svib.data.places import located
from svib.errors import UserError, first_line
from svib.progress import progress

SUFFIXES = (".jpg", ".jpeg", ".png", ".webp", ".bmp", ".gif", ".tif", ".tiff")
FILES_AT_ONCE = 1024


def is_photo(path: Path) -> bool:
    return path.suffix.lower() in SUFFIXES


@dataclass(frozen=True, eq=False)
class Photos:
    """Stands in for a uint8 array [files, 3, size, size]. `files` are paths below `folder`.

    `digests` holds what each file was when first seen, and is shared by all slices. `upright`
    turns images as their EXIF tags say, which published ImageNet results do not.
    """

    folder: str
    files: NDArray[Any]
    size: int
    digests: dict[str, str] = field(default_factory=dict)
    upright: bool = False
    ndim = 4

    def __len__(self) -> int:
        return len(self.files)

    @property
    def shape(self) -> tuple[int, ...]:
        return len(self), 3, self.size, self.size

    def __getitem__(self, rows: slice | NDArray[Any]) -> "Photos":
        return replace(self, files=self.files[rows])

    def __array__(self, dtype: Any = None, copy: Any = None) -> NDArray[Any]:
        return np.asarray(next(self.batches(len(self))), dtype)

    def batches(self, count: int) -> Iterator[NDArray[np.uint8]]:
        """In order. Threads read the next one while the caller works on this one."""
        with ThreadPoolExecutor() as pool:
            ahead = pool.map(self._crop, self.files[:count])
            for end in range(count, len(self) + count, count):
                current, ahead = ahead, pool.map(self._crop, self.files[end : end + count])
                yield np.stack(list(current))

    def contents(self) -> list[str]:
        """Each file's digest."""
        new = [file for file in self.files if file not in self.digests]
        with ThreadPoolExecutor() as pool, progress("reading images", len(new)) as advance:
            for start in range(0, len(new), FILES_AT_ONCE):
                part = new[start : start + FILES_AT_ONCE]
                self.digests.update(zip(part, pool.map(self._digest, part), strict=True))
                advance(len(part))
        return [self.digests[file] for file in self.files]

    def _digest(self, file: str) -> str:
        with _opened(path := located(self.folder) / file):
            return sha256(path.read_bytes()).hexdigest()[:32]

    def _crop(self, file: str) -> NDArray[np.uint8]:
        path = located(self.folder) / file
        known = self.digests.get(file)
        if known and not (path.exists() and self._digest(file) == known):
            raise UserError(
                f"{path} has changed or gone since the data was split; put it back, or run "
                "`dvc repro --force`"
            )
        return read_crop(path, self.size, self.upright)


def read_crop(path: Path, size: int, upright: bool = False) -> NDArray[np.uint8]:
    """[3, size, size]: the short side resized to `size`, and the centre cut out, as the paper's
    code has torchvision do."""
    with _opened(path) as opened:
        image = ImageOps.exif_transpose(opened) if upright else opened
        if image.mode.startswith("I;16"):  # Pillow would clip it to white.
            image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
        image = image.convert("RGB")
    width, height = (int(size * side / min(image.size)) for side in image.size)
    left, top = (round((side - size) / 2) for side in (width, height))
    pixels = np.asarray(image.resize((width, height), Image.Resampling.BILINEAR))
    return pixels[top : top + size, left : left + size].transpose(2, 0, 1)


@contextmanager
def _opened(path: Path) -> Iterator[Image.Image]:
    try:
        with Image.open(path) as image:
            yield image
    except OSError as error:
        raise UserError(
            f"cannot read {path} ({first_line(error)}); mend or remove it, and run "
            "`dvc repro --force`"
        ) from error
