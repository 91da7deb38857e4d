"""Image files as square crops, which stay in the user's folder until they are needed."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from hashlib import sha256
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from svib.core.errors import UserError
from svib.core.progress import progress
from svib.data.decoding import CropSettings, opened, read_crop
from svib.data.locations import located

FILES_AT_ONCE = 1024


@dataclass(frozen=True, eq=False)
class ImageFiles:
    """Stands in for a uint8 array [files, 3, size, size]. `files` are paths below `folder`.

    `digests` holds what each file was when first seen, and is shared by all slices.
    `originals` has one name for all the copies of an image.
    """

    folder: str
    files: NDArray[Any]
    cropping: CropSettings
    digests: dict[str, str] = field(default_factory=dict)
    originals: dict[str, str] = field(default_factory=dict)
    ndim = 4

    def __len__(self) -> int:
        return len(self.files)

    @property
    def shape(self) -> tuple[int, ...]:
        return len(self), 3, self.cropping.size, self.cropping.size

    def __getitem__(self, rows: slice | NDArray[Any]) -> "ImageFiles":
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
        self.digests.update(zip(new, each_file("reading images", self._digest, new), strict=True))
        return [self.digests[file] for file in self.files]

    def originals_or_digests(self) -> list[str]:
        """The same for files that show the same, as far as that is known."""
        return [self.originals[file] for file in self.files] if self.originals else self.contents()

    def _digest(self, file: str) -> str:
        with opened(path := located(self.folder) / file):
            return file_digest(path)

    def _crop(self, file: str) -> NDArray[np.uint8]:
        path = located(self.folder) / file
        known = self.digests.get(file)
        if known and not (path.exists() and self._digest(file) == known):
            raise UserError(
                f"{path} has changed or gone since the data was split; put it back, or run "
                "`dvc repro --force`"
            )
        return read_crop(path, self.cropping)


def file_digest(path: Path) -> str:
    return sha256(path.read_bytes()).hexdigest()[:32]


def each_file[Found](
    label: str, read: Callable[[str], Found], files: Sequence[str]
) -> Iterator[Found]:
    with ThreadPoolExecutor() as pool, progress(label, len(files)) as advance:
        for start in range(0, len(files), FILES_AT_ONCE):
            yield from pool.map(read, part := files[start : start + FILES_AT_ONCE])
            advance(len(part))
