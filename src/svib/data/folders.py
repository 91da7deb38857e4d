"""Images in `<domain>/<class>/` folders, as PACS has them."""

from pathlib import Path

import numpy as np
import pandas as pd

from svib.config.data import DataConfig
from svib.data.examples import Corpus, Examples
from svib.data.photos import Photos, is_photo
from svib.data.places import existing, visible
from svib.errors import UserError

SIZE = 224
CURE = (
    "set data.path to a folder of <domain>/<class>/<image>; docs/data.md says how to get PACS "
    "in that form"
)


def read(config: DataConfig) -> Corpus:
    """Classes are sorted by name, and are the same in any letter case."""
    if config.path is None:
        raise UserError(f"there is no data.path; {CURE}")
    root = existing(config.path, CURE)
    found = _files(root) if root.is_dir() else []
    # Beside the domains, a picture can only be an illustration.
    images = [path.relative_to(root) for path in found if is_photo(path) and path.parent != root]
    if not images:
        raise UserError(f"{root} holds no folders of images; {CURE}")
    if stray := next((path for path in images if len(path.parts) != 3), None):
        raise UserError(f"{root / stray} is not two folders below {root}; move it, or {CURE}")
    if others := len(found) - len(images):
        print(f"Left out {others} files that are not images of a class.")
    names = np.array([path.parts[1].lower() for path in images], object)
    labels, classes = pd.factorize(names, sort=True)
    files = np.array([path.as_posix() for path in images], object)
    photos = Photos(config.path, files, config.size or SIZE, upright=True)
    domains = np.array([path.parts[0] for path in images], object)
    return Corpus(tuple(classes), Examples(np.arange(len(files)), labels, photos), domains=domains)


def _files(folder: Path) -> list[Path]:
    return [
        file for path in visible(folder) for file in (_files(path) if path.is_dir() else [path])
    ]
