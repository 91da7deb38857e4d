"""Finding the image files that show the same, however they were saved."""

__lazy_modules__ = ["scipy.cluster.hierarchy", "scipy.spatial"]

from collections.abc import Sequence
from hashlib import sha256
from io import BytesIO
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image, JpegImagePlugin
from scipy.cluster.hierarchy import DisjointSet
from scipy.spatial import KDTree

from svib.core.progress import progress
from svib.data.decoding import CropSettings, opened, shown

THUMBNAIL = (4, 4)
# Between thumbnails: as unit vectors, and in grey levels.
MOST_ANGLE, MOST_LEVELS = 0.2, 4
NEIGHBOURS = 4
# What another JPEG encoder may do differently, in grey levels.
MOST_ERROR = 12


class Signature(NamedTuple):
    digest: bytes
    size: tuple[int, int]
    thumbnail: NDArray[np.float32]
    is_jpeg: bool

    @classmethod
    def of(cls, image: Image.Image, is_jpeg: bool) -> "Signature":
        digest = sha256(repr(image.size).encode() + image.tobytes()).digest()
        small = image.convert("L").convert("F").resize(THUMBNAIL, Image.Resampling.BOX)
        return cls(digest, image.size, np.asarray(small).ravel(), is_jpeg)


def originals(
    root: Path, files: Sequence[str], looks: Sequence[Signature], cropping: CropSettings
) -> dict[str, str]:
    """For each file, one name for all that have its pixels, or were saved from it as JPEG."""
    first: dict[bytes, int] = {}
    for place, look in sorted(enumerate(looks), key=lambda pair: not pair[1].is_jpeg):
        first.setdefault(look.digest, place)
    distinct = list(first.values())
    same, pairs = DisjointSet(distinct), _near([looks[place] for place in distinct])
    with progress("comparing images", len(pairs)) as advance:
        for one, other in ((distinct[a], distinct[b]) for a, b in pairs):
            if any(
                looks[b].is_jpeg and _is_saved_from(root / files[a], root / files[b], cropping)
                for a, b in ((one, other), (other, one))
            ):
                same.merge(one, other)
            advance(1)
    return {file: files[same[first[look.digest]]] for file, look in zip(files, looks, strict=True)}


def _near(looks: Sequence[Signature]) -> list[tuple[int, int]]:
    """A few candidates for each JPEG, so that the time stays linear."""
    thumbnails = np.array([look.thumbnail for look in looks], float)
    centred = thumbnails - thumbnails.mean(1, keepdims=True)
    lengths = np.linalg.norm(centred, axis=1)
    rows: list[int] = np.flatnonzero(lengths > 0).tolist()
    if not len(asked := np.flatnonzero([looks[row].is_jpeg for row in rows])):
        return []
    points = centred[rows] / lengths[rows, None]
    # The search is rough, since a copy lies far inside the bound.
    _, found = KDTree(points).query(points[asked], NEIGHBOURS, 2, distance_upper_bound=MOST_ANGLE)
    pairs = {
        (min(rows[a], rows[b]), max(rows[a], rows[b]))
        for a, others in zip(asked, found, strict=True)
        for b in others
        if a != b < len(rows)
    }
    return [
        (a, b)
        for a, b in sorted(pairs)
        if looks[a].size == looks[b].size
        and np.abs(thumbnails[a] - thumbnails[b]).max() <= MOST_LEVELS
    ]


def _is_saved_from(source: Path, copy: Path, cropping: CropSettings) -> bool:
    """Whether the copy's own JPEG tables turn the source into it. Images that are merely alike, as
    scans and digits are, come no closer that way."""
    with opened(copy) as file:
        assert isinstance(file, JpegImagePlugin.JpegImageFile)
        options = {"qtables": file.quantization, "subsampling": JpegImagePlugin.get_sampling(file)}
        target, mode, size = np.asarray(file.convert("RGB"), np.int16), file.mode, file.size
    for upright in (True, False):  # Turning it may have been left to a tag.
        with opened(source) as file:
            image = shown(file, cropping._replace(upright=upright)).convert(mode)
        if image.size == size:
            image.save(again := BytesIO(), "JPEG", **options)
            before, after = (
                np.abs(target - np.asarray(i.convert("RGB"))) for i in (image, Image.open(again))
            )
            if 4 * after.mean() <= before.mean() and after.max() <= MOST_ERROR:
                return True
    return False
