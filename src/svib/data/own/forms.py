"""Telling which form the data at a path has."""

from dataclasses import replace
from pathlib import Path

import pyarrow.parquet as pq

from svib.config.data import HUB, DataConfig
from svib.data.corpus import Corpus, Skipped
from svib.data.labels import split_named
from svib.data.own import folders, hub, numeric, tabular
from svib.data.pictures import is_photo
from svib.data.places import existing, files_below
from svib.data.tables import is_table
from svib.errors import UserError

NAMES = {"image": "images", "text": "texts", "features": "features"}
FORMS = (
    "give a folder with a folder of images or .txt files for each class, a .csv, .tsv, .jsonl, "
    f".parquet or .npz file, or {HUB}owner/name for a Hugging Face data set"
)


def read(config: DataConfig, inputs: str | None = None) -> Corpus:
    """`inputs` is what the data must hold, if that is known."""
    corpus = _read(config, inputs)
    if inputs and (found := NAMES[corpus.pool.inputs]) != NAMES[inputs]:
        raise UserError(f"{config.path} holds {found}; write source: {found}")
    return corpus


def holds_images(path: Path) -> bool:
    return path.is_dir() and any(map(is_photo, files_below(path)))


def _read(config: DataConfig, inputs: str | None) -> Corpus:
    if config.path is None:
        raise UserError(f"there is no data.path; {FORMS}")
    if config.path.startswith(HUB):
        return hub.read(config, None)
    path = existing(config.path, FORMS)
    if path.is_dir():
        return _from_folder(config, path, inputs)
    if path.suffix.lower() == ".npz":
        return numeric.read(path)
    if _is_from_hub(path):
        return hub.read(config, path)
    if is_table(path):
        return tabular.read(config, {path: None})
    raise UserError(f"{path} is in no known format; {FORMS}")


def _from_folder(config: DataConfig, root: Path, inputs: str | None) -> Corpus:
    files = files_below(root)
    if any((root / name).exists() for name in hub.SAVED):
        return hub.read(config, root)
    tables = [file for file in files if is_table(file) and file.suffix.lower() != ".txt"]
    # One folder of pictures beside tables only illustrates them.
    if len({file.parent for file in folders.examples_among(files, inputs)[1]}) > bool(tables):
        return folders.read(config, root, files, inputs)
    if any(_is_from_hub(root / file) for file in files):
        return hub.read(config, root)
    if any(file.suffix == ".npy" and len(file.parts) == 1 for file in files):
        return numeric.read(root)
    chosen = {file: split_named(file.as_posix()) for file in tables}
    if len(tables) > 1:
        chosen = {file: split for file, split in chosen.items() if split}
    if not chosen:
        problem = "no table named train" if tables else "no folders of classes"
        raise UserError(f"{root} holds {problem}; {FORMS}")
    corpus = tabular.read(config, {root / file: split for file, split in chosen.items()})
    left = (Skipped(file.as_posix(), "not a split's table") for file in files if file not in chosen)
    return replace(corpus, skipped=tuple(left))


def _is_from_hub(file: Path) -> bool:
    """`datasets` notes the names of classes, and which columns are images, in its Parquet files."""
    try:
        return file.suffix == ".parquet" and b"huggingface" in (pq.read_schema(file).metadata or {})
    except (OSError, ValueError):  # The table's reader says what is wrong.
        return False
