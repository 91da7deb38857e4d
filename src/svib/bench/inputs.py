"""The texts and image files to time on: the user's, or those of the default tasks."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from svib.bench.case import Settings
from svib.core.errors import UserError
from svib.data.builtin.packaged import read_digits, read_reviews
from svib.data.decoding import CropSettings, is_image
from svib.data.examples import Examples
from svib.data.image_files import ImageFiles
from svib.data.locations import files_below
from svib.data.readers.labels import coded
from svib.data.readers.tables import LABELLED_TEXT, read_columns
from svib.data.splits import stratified_order

DIGITS = 1200
# The usual size and weight of an ImageNet photograph.
PHOTO_SIZE, PHOTO_GRAIN, PHOTO_QUALITY = (500, 375), 12, 90


def texts(settings: Settings) -> Examples:
    """In a stratified order."""
    if settings.texts is None:
        reviews = read_reviews().pool
        return reviews[stratified_order(reviews.labels, 0)]
    table = read_columns(settings.texts, LABELLED_TEXT)
    return _ordered(list(table["text"]), list(table["label"]), settings.texts)


def image_paths(settings: Settings) -> Examples:
    """In a stratified order, with paths for values."""
    folder = settings.images or _digits_as_jpegs(settings.scratch / "digits")
    found = files_below(folder) if folder.is_dir() else []
    paths = [folder / file for file in found if is_image(file) and len(file.parts) == 2]
    return _ordered(paths, [path.parent.name for path in paths], folder)


def cropped(files: Examples, side: int) -> Examples:
    return Examples(files.ids, files.labels, ImageFiles("", files.values, CropSettings(side)))


def parted(examples: Examples, timed: int, most: int) -> tuple[Examples, Examples]:
    """`timed` examples, and up to `most` others to train on."""
    if len(examples) < (least := timed + 2 * (examples.labels.max() + 1)):
        raise UserError(f"this case needs {least} examples, not {len(examples)}; give more")
    return examples[:timed], examples[timed : timed + most]


def _ordered(values: Sequence[Any], names: Sequence[Any], source: Path) -> Examples:
    classes, labels, _ = coded(names)
    if len(classes) < 2:
        cure = "labels" if source.is_file() else "folders of images directly inside it"
        raise UserError(f"{source} has {len(classes)} classes; give at least two {cure}")
    examples = Examples(np.arange(len(labels)), labels, np.array(values, object))
    return examples[stratified_order(labels, 0)]


def _digits_as_jpegs(folder: Path) -> Path:
    """No package ships labelled photographs. The grain makes these as slow to decode."""
    if not folder.exists():
        digits = read_digits().pool
        digits = digits[stratified_order(digits.labels, 0)[:DIGITS]]
        grain = np.random.default_rng(0).normal(0, PHOTO_GRAIN, (*PHOTO_SIZE[::-1], 3))
        grain = grain.astype(np.int16)
        for row, (label, pixels) in enumerate(zip(digits.labels, digits.values, strict=True)):
            large = np.asarray(Image.fromarray(pixels[0] // 4 * 3 + 32).resize(PHOTO_SIZE))
            photo = Image.fromarray((large[..., None] + grain).clip(0, 255).astype(np.uint8))
            (folder / str(label)).mkdir(parents=True, exist_ok=True)
            photo.save(folder / str(label) / f"{row}.jpg", quality=PHOTO_QUALITY)
    return folder
