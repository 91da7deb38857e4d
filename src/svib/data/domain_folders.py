"""Images in `<domain>/<class>/` folders, as PACS has them."""

from dataclasses import replace

import numpy as np
import pandas as pd

from svib.config.data import DataConfig
from svib.data.corpus import Corpus
from svib.data.examples import Examples
from svib.data.own.assembly import USUAL_SIZE, of_photos
from svib.data.own.folders import examples_among, skipped
from svib.data.places import existing, files_below
from svib.errors import UserError

CURE = (
    "set data.path to a folder of <domain>/<class>/<image>; `svib docs data` says how to get PACS "
    "in that form"
)


def read(config: DataConfig) -> Corpus:
    """Classes are sorted by name, and are the same in any letter case."""
    if config.path is None:
        raise UserError(f"there is no data.path; {CURE}")
    root = existing(config.path, CURE)
    found = files_below(root) if root.is_dir() else []
    kind, images = examples_among(found, "image")
    if kind != "image" or not images:
        raise UserError(f"{root} holds no folders of images; {CURE}")
    if stray := next((path for path in images if len(path.parts) != 3), None):
        raise UserError(f"{root / stray} is not two folders below {root}; move it, or {CURE}")
    names = np.array([path.parts[1].lower() for path in images], object)
    labels, classes = pd.factorize(names, sort=True)
    corpus = of_photos(
        config.model_copy(update={"size": config.size or USUAL_SIZE}),
        config.path,
        [path.as_posix() for path in images],
        lambda photos: Corpus(tuple(classes), Examples(np.arange(len(images)), labels, photos)),
    )
    return replace(
        corpus,
        domains=np.array([path.parts[0] for path in images], object),
        skipped=skipped(root, sorted(set(found) - set(images)), kind),
    )
