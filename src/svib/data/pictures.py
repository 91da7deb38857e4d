"""One image file as pixels."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps, UnidentifiedImageError

from svib.errors import UserError, first_line

SUFFIXES = (
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".webp", ".avif"),
    *(".bmp", ".gif", ".tif", ".tiff", ".ppm", ".pgm"),
)
MOST_PIXELS = 150_000_000
# Of the long side to the short one, which is enlarged to the crop's size.
MOST_ASPECT = 200

# Pillow warns from 89 million pixels, which a phone can take.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)


class Framing(NamedTuple):
    """The short side is resized to `resize`, or else to `size`, and the centre cut out.

    `upright` shows an image as a viewer does: turned as its EXIF tags say, and on white where it
    is transparent. Published ImageNet results do neither.
    """

    size: int
    upright: bool = False
    resize: int | None = None
    interpolation: str = "bilinear"


def is_photo(path: Path) -> bool:
    return path.suffix.lower() in SUFFIXES


def read_crop(path: Path, framing: Framing) -> NDArray[np.uint8]:
    """[3, size, size], with the pixels that torchvision's and timm's transforms give."""
    with opened(path) as file:
        image = _in_eight_bits(
            ImageOps.exif_transpose(file) if framing.upright else file, file.format
        )
        if framing.upright and image.has_transparency_data:
            white = Image.new("RGBA", image.size, "white")
            image = Image.alpha_composite(white, image.convert("RGBA"))
        image = image.convert("RGB")
    size = framing.size
    width, height = (int((framing.resize or size) * side / min(image.size)) for side in image.size)
    left, top = (round((side - size) / 2) for side in (width, height))
    method = Image.Resampling[framing.interpolation.upper()]
    pixels = np.asarray(image.resize((width, height), method))
    return pixels[top : top + size, left : left + size].transpose(2, 0, 1)


def short_side(path: Path) -> int:
    """Decodes the whole file, so that a cut one shows now. A JPEG is decoded at a small size."""
    with opened(path) as image:
        side = min(image.size)
        image.draft(None, (1, 1))
        image.load()
        _in_eight_bits(image, image.format)
    return side


def eight_bits(values: NDArray[Any]) -> NDArray[np.uint8]:
    """Pixels of 16 bits and pixels from 0 to 1 are scaled. Others must be whole, up to 255."""
    if values.dtype == np.uint8:
        return values
    if values.dtype.kind == "u" and values.dtype.itemsize == 2:
        return np.asarray(values >> 8, np.uint8)
    low, high = values.min(), values.max()
    if 0 <= low <= high <= 1:
        return np.asarray(np.rint(values * np.float32(255)), np.uint8)
    if 0 <= low <= high <= 255 and not (values % 1).any():
        return values.astype(np.uint8)
    raise ValueError(f"its values run from {low:g} to {high:g}, not from 0 to 1 or 0 to 255")


def _in_eight_bits(image: Image.Image, format: str | None) -> Image.Image:
    """Pillow would clip deeper values to white."""
    if image.mode == "I" and format in ("PNG", "PPM"):  # These have 16 bits at most.
        image = image.convert("I;16")
    deep = image.mode.startswith(("I", "F"))
    return Image.fromarray(eight_bits(np.asarray(image))) if deep else image


@contextmanager
def opened(path: Path) -> Iterator[Image.Image]:
    too_large = f"{path} has over {MOST_PIXELS:,} pixels; make it smaller"
    try:
        with Image.open(path) as image:
            if image.width * image.height > MOST_PIXELS:
                raise UserError(too_large)
            if max(image.size) > MOST_ASPECT * min(image.size):
                raise UserError(f"{path} is over {MOST_ASPECT} times as long as wide; crop it")
            yield image
    except Image.DecompressionBombError:
        raise UserError(too_large) from None
    except (OSError, SyntaxError, ValueError) as error:
        cause = "it is no image" if isinstance(error, UnidentifiedImageError) else None
        raise UserError(
            f"cannot read {path} ({cause or first_line(error)}); mend or remove it"
        ) from error
