"""One image file as pixels."""

import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple, cast

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from svib.core.errors import UserError, first_line
from svib.data.depth import eight_bits

SUFFIXES = (
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".webp", ".avif"),
    *(".bmp", ".gif", ".tif", ".tiff", ".ppm", ".pgm"),
)
MOST_PIXELS = 150_000_000
# Of the long side to the short one, which is enlarged to the crop's size.
MOST_ASPECT = 200
ORIENTATION = ExifTags.Base.Orientation
# Read in the other order of bytes, a colour of 16 bits gives its low one.
LOW_BYTES: dict[object, str] = {
    f"{mode};16{order}": f"{mode};16{other}"
    for mode in ("RGB", "RGBA")
    for order, other in ("BL", "LB", "NB")
}

# Pillow warns from 89 million pixels, which a phone can take.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)


class CropSettings(NamedTuple):
    """The short side is resized to `resize`, or else to `size`, and the centre cut out. `crop` says
    how its place is rounded. With `none`, both sides are resized, which squashes the image.

    `upright` shows an image as a viewer does: turned as its EXIF tags say, and on white where it
    is transparent. Published ImageNet results do neither. `white` is for files of whole numbers
    deeper than 8 bits, and `float_white` for files of floats.
    """

    size: int
    upright: bool = False
    resize: int | None = None
    interpolation: str = "bilinear"
    crop: str = "round"
    white: int | None = None
    float_white: int | None = None


def is_image(path: Path) -> bool:
    return path.suffix.lower() in SUFFIXES


def read_crop(path: Path, cropping: CropSettings) -> NDArray[np.uint8]:
    """[3, size, size], with the pixels that torchvision's and timm's transforms give."""
    with opened(path) as file:
        image = shown(file, cropping)
    size = cropping.size
    width, height = (int((cropping.resize or size) * side / min(image.size)) for side in image.size)
    if cropping.crop == "none":
        width = height = cropping.resize or size
    whole = round if cropping.crop == "round" else math.floor
    left, top = (whole((side - size) / 2) for side in (width, height))
    method = Image.Resampling[cropping.interpolation.upper()]
    pixels = np.asarray(image.resize((width, height), method))
    return pixels[top : top + size, left : left + size].transpose(2, 0, 1)


def shown(file: Any, cropping: CropSettings) -> Image.Image:
    """The whole of a file that is not loaded yet, in RGB."""
    image = file
    if is_deep(file) and (cropping.white or len(file.getbands()) == 1):
        values = deep_values(file)
        white = cropping.float_white if values.dtype.kind == "f" else cropping.white
        image = Image.fromarray(eight_bits(values, white))
        if file.mode == "RGBA":
            image.putalpha(file.getchannel("A"))
        image.getexif()[ORIENTATION] = file.getexif().get(ORIENTATION, 1)
    if cropping.upright:
        image = ImageOps.exif_transpose(image)
        if image.has_transparency_data:
            ground = Image.new("RGBA", image.size, "white")
            image = Image.alpha_composite(ground, image.convert("RGBA"))
    return cast(Image.Image, image.convert("RGB"))


def is_deep(file: Any) -> bool:
    """Of a file that is not loaded yet."""
    is_colour = bool(file.tile) and _layout(file.tile[0]) in LOW_BYTES
    return file.mode.startswith(("I", "F")) or is_colour


def deep_values(file: Any) -> NDArray[Any]:
    """Pillow would clip deep greys to white, and keep only the high byte of a colour."""
    if len(file.getbands()) == 1:
        is_short = file.mode == "I" and file.format in ("PNG", "PPM")  # They have 16 bits at most.
        return np.asarray(file, np.uint16 if is_short else None)
    with Image.open(file.filename) as twin:
        twin.tile = [tile._replace(args=_for_low_bytes(tile)) for tile in twin.tile]
        return (np.asarray(file, np.uint16) << 8 | np.asarray(twin))[..., :3]


def _layout(tile: Any) -> object:
    return tile.args[0] if isinstance(tile.args, tuple) and tile.args else tile.args


def _for_low_bytes(tile: Any) -> Any:
    swapped = LOW_BYTES[_layout(tile)]
    return (swapped, *tile.args[1:]) if isinstance(tile.args, tuple) else swapped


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
    except (OSError, EOFError, SyntaxError, ValueError, TypeError) as error:
        cause = "it is no image" if isinstance(error, UnidentifiedImageError) else None
        raise UserError(
            f"cannot read {path} ({cause or first_line(error)}); mend or remove it"
        ) from error
