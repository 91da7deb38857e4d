"""What every reader of the user's data ends with."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from svib.config.data import DataConfig
from svib.data.corpus import Corpus
from svib.data.examples import Examples
from svib.data.labels import coded
from svib.data.photos import Photos
from svib.data.pictures import Framing
from svib.errors import UserError

USUAL_SIZE = 224
MOST_CHARACTERS = 100_000


def assembled(
    values: Any, labels: Iterable[object], splits: Sequence[str], order: Sequence[str] = ()
) -> Corpus:
    """`splits` says `train`, `val` or `test` of each example. A validation set stands in for a
    missing test set. Data that is all in one split is split anew."""
    classes, codes = coded(labels, order)
    every, named = Examples(np.arange(len(codes)), codes, values), np.array(splits)
    parts = {name: every[named == name] for name in ("train", "val", "test") if name in splits}
    if len(parts) < 2:
        return Corpus(classes, every)
    if "train" not in parts:
        raise UserError("the data has val and test, but no train; add it, or name one of the two")
    for name, part in parts.items():
        if unseen := set(part.labels) - set(parts["train"].labels):
            raise UserError(
                f"the class {classes[min(unseen)]!r} is in {name} but not in train; "
                "check its name, or add training examples of it"
            )
    test = parts.pop("test") if "test" in parts else parts.pop("val")
    return Corpus(classes, parts["train"], test, parts.get("val"))


def of_photos(
    config: DataConfig,
    folder: str,
    files: Sequence[str],
    assemble: Callable[[Photos], Corpus],
) -> Corpus:
    """Small images keep their size, and are enlarged inside the classifier."""
    photos = Photos(folder, np.array(files, object), Framing(USUAL_SIZE))
    side = photos.checked_side()
    size = config.size or min(USUAL_SIZE, side)
    framing = Framing(size, True, config.resize, config.interpolation or "bilinear")
    return replace(assemble(replace(photos, framing=framing)), side=side)


def checked_texts(texts: Iterable[str | None], where: Callable[[int], str]) -> NDArray[Any]:
    """`where` names the text at a place."""
    checked = np.array(list(texts), object)
    for place, text in enumerate(checked):
        if not isinstance(text, str) or not text.strip():
            raise UserError(f"{where(place)} has no text; mend or remove it")
        if len(text) > MOST_CHARACTERS:
            raise UserError(
                f"{where(place)} has {len(text):,} characters, over the limit of "
                f"{MOST_CHARACTERS:,}; cut it, since a model reads only its start"
            )
    return checked
