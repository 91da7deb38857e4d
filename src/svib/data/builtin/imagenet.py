"""ILSVRC 2012 in the user's folder, whole or some of its synsets."""

__lazy_modules__ = ["scipy.io", "scipy.io.matlab"]


import re
import tarfile
from dataclasses import replace
from io import BytesIO
from pathlib import Path

import numpy as np
from scipy.io import loadmat
from scipy.io.matlab import MatReadError

from svib.core.errors import UserError, first_line
from svib.data.config import DataConfig
from svib.data.corpus import Corpus, Skipped
from svib.data.decoding import CropSettings, is_image
from svib.data.image_files import ImageFiles
from svib.data.locations import child, existing, packaged, visible
from svib.data.readers.tables import read_columns

SIZE = 299
CURE = (
    "download ILSVRC 2012 from https://image-net.org, unpack it into train/<synset>/ and val/, "
    "and set data.path to the folder that holds both"
)
DEVKIT = "ILSVRC2012_devkit_t12"
DEVKIT_FILES = ("data/meta.mat", "data/ILSVRC2012_validation_ground_truth.txt")
NUMBERED = re.compile(r"ILSVRC2012_val_(\d{8})", re.IGNORECASE)


def read(config: DataConfig) -> Corpus:
    """Labels are ImageNet's 1,000 classes, whichever synsets are there."""
    if config.path is None:
        raise UserError(f"there is no data.path; {CURE}")
    root, names = existing(config.path, CURE), _names()
    train = _by_folder(_split_folder(root, "train"), names)
    folder = _split_folder(root, "val")
    flat = [path for path in visible(folder) if is_image(path)]
    val = _by_list(root, flat) if flat else _by_folder(folder, names)
    trained = set(train.values())
    test = {path: synset for path, synset in val.items() if synset in trained}
    if not test:
        raise UserError(f"{folder} holds no image of the training synsets; {CURE}")
    reason = "a validation image of a synset without training images"
    skipped = tuple(Skipped(path.name, reason) for path in val if path not in test)
    index = {synset: label for label, synset in enumerate(names)}
    parts = (
        (
            np.array([index[synset] for synset in synsets.values()]),
            ImageFiles(
                config.path,
                np.array([path.relative_to(root).as_posix() for path in synsets], object),
                CropSettings(config.size or SIZE),
            ),
        )
        for synsets in (train, test)
    )
    return replace(
        Corpus.official(tuple(names.values()), *parts), skipped=skipped, pretrained_on=True
    )


def _names() -> dict[str, str]:
    """Of the synsets, in the order of their classes. Importing timm would import torch."""
    synsets, lemmas = (
        packaged("timm", f"timm/data/_info/imagenet_{name}.txt").read_text("utf-8").splitlines()
        for name in ("synsets", "synset_to_lemma")
    )
    named = dict(line.split("\t") for line in lemmas)
    return {synset: named[synset].partition(",")[0] for synset in synsets}


def _split_folder(root: Path, split: str) -> Path:
    for parent in (root, root / "ILSVRC/Data/CLS-LOC"):
        if (folder := child(parent, split, f"ILSVRC2012_img_{split}")) and folder.is_dir():
            return folder
    raise UserError(f"{root} has no folder {split}; {CURE}")


def _by_folder(folder: Path, known: dict[str, str]) -> dict[Path, str]:
    synsets: dict[Path, str] = {}
    for path in visible(folder):
        if path.is_dir() and path.name.lower() not in known:
            raise UserError(f"{path} is not a synset of ILSVRC 2012, such as n01440764; move it")
        if path.is_dir():
            synsets |= dict.fromkeys(filter(is_image, visible(path)), path.name.lower())
        elif path.suffix == ".tar" and path.stem in known and not path.with_suffix("").is_dir():
            raise UserError(f"{path} is still packed; unpack it into a folder of its name")
    if not synsets:
        raise UserError(f"{folder} holds no folders of images; {CURE}")
    return synsets


def _by_list(root: Path, files: list[Path]) -> dict[Path, str]:
    listed, synsets = _validation_synsets(root), {}
    for path in files:
        if (number := _number(path.stem)) not in listed:
            raise UserError(f"{path} is not one of the validation images; move it")
        synsets[path] = listed[number]
    return synsets


def _number(name: str) -> int:
    return int(match[1]) if (match := NUMBERED.fullmatch(name)) else -1


def _validation_synsets(root: Path) -> dict[int, str]:
    """By the number in an image's name."""
    if devkit := child(root, DEVKIT, f"{DEVKIT}.tar.gz"):
        try:
            return _from_devkit(devkit)
        except (OSError, EOFError, KeyError, ValueError, tarfile.TarError, MatReadError) as error:
            raise UserError(
                f"cannot read {devkit} ({first_line(error)}); download it again"
            ) from None
    if solution := child(root, "LOC_val_solution.csv"):
        table = read_columns(solution, {"image": ["imageid"], "boxes": ["predictionstring"]})
        return {_number(image): boxes.split()[0] for image, boxes in table.to_numpy()}
    raise UserError(
        f"the validation images lie in one folder, and {root} lacks their labels; "
        f"put {DEVKIT}.tar.gz from https://image-net.org there"
    )


def _from_devkit(devkit: Path) -> dict[int, str]:
    """Its ids are in another order than the classes, so they go through the synsets."""
    if devkit.is_dir():
        meta, truth = ((devkit / name).read_bytes() for name in DEVKIT_FILES)
    else:
        with tarfile.open(devkit) as archive:
            members = (archive.extractfile(f"{DEVKIT}/{name}") for name in DEVKIT_FILES)
            meta, truth = (member.read() for member in members if member)
    rows = loadmat(BytesIO(meta), squeeze_me=True)["synsets"]
    synsets = {int(row["ILSVRC2012_ID"]): str(row["WNID"]) for row in rows}
    return {number: synsets[int(synset_id)] for number, synset_id in enumerate(truth.split(), 1)}
