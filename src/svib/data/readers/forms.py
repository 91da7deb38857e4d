"""Telling which form the data at a path has."""

import re
from pathlib import Path

from svib.core.errors import UserError
from svib.data.config import HUB, DataConfig
from svib.data.corpus import Corpus, Skipped
from svib.data.decoding import is_image
from svib.data.locations import existing, files_below
from svib.data.readers import archives, hub, numeric, tabular
from svib.data.readers.folders import Folder, is_text_file
from svib.data.readers.labels import split_named, split_of
from svib.data.readers.tables import PLAIN, SUFFIXES, suffix_of

NAMES = {"image": "images", "text": "texts", "features": "features"}
FORMS = (
    "give a folder with a folder of images or .txt files for each class, a .csv, .tsv, .jsonl, "
    f".xlsx, .parquet, .npz or .zip file, or {HUB}owner/name for a Hugging Face data set"
)
ABOUT = re.compile(r"(?i)(readme|licen[cs]e|changelog|sample.?submission|dataset_infos?)(\..*)?")


def read(config: DataConfig, inputs: str | None = None) -> Corpus:
    """`inputs` is what the data must hold, if that is known."""
    corpus = _read(config, inputs)
    if inputs and (found := NAMES[corpus.pool.inputs]) != NAMES[inputs]:
        raise UserError(f"{config.path} holds {found}; write source: {found}")
    return corpus


def holds_images(path: str, encoding: str | None) -> bool:
    if path.startswith(HUB):
        return False
    folder = existing(opened_path(path, encoding), FORMS)
    return folder.is_dir() and any(map(is_image, files_below(folder)))


def opened_path(path: str, encoding: str | None) -> str:
    """The path itself, or the folder of an archive's contents."""
    found = existing(path, FORMS)
    is_packed = found.is_file() and archives.is_archive(found)
    return archives.unpacked(found, encoding).as_posix() if is_packed else path


def _read(config: DataConfig, inputs: str | None) -> Corpus:
    if config.path is None:
        raise UserError(f"there is no data.path; {FORMS}")
    if config.path.startswith(HUB):
        return hub.read(config, None)
    path = existing(opened := opened_path(config.path, config.encoding), FORMS)
    if path.is_dir():
        try:
            return _from_folder(config.model_copy(update={"path": opened}), path, inputs)
        except UserError as error:  # The user knows an archive by its own name.
            if opened == config.path:
                raise
            message = str(error).replace(str(path), config.path).replace(opened, config.path)
            raise UserError(message) from error
    if path.suffix.lower() == ".npz":
        return numeric.read(config, path)
    if hub.has_features(path):
        return hub.read(config, path)
    if suffix_of(path) in (*SUFFIXES, *PLAIN):
        return tabular.read(config, path.parent, {Path(path.name): None})
    raise UserError(f"{path} is in no known format; {FORMS}")


def _from_folder(config: DataConfig, root: Path, inputs: str | None) -> Corpus:
    files = files_below(root)
    inner = _unwrapped(root, files)
    if hub.is_saved(inner):
        return hub.read(config, inner)
    data = [file for file in files if not ABOUT.fullmatch(file.name)]
    tables = [file for file in data if suffix_of(file) in SUFFIXES]
    if folder := _of_files(config, root, files, tables, inputs):
        return folder.read(is_asked=inputs is not None)
    if any(hub.has_features(root / file) for file in tables):
        return hub.read(config, inner)
    if any(file.suffix == ".npy" and (root / file).parent == inner for file in files):
        return numeric.read(config, inner)
    if not tables and len(arrays := [f for f in files if f.suffix.lower() == ".npz"]) == 1:
        return numeric.read(config, root / arrays[0])
    plain = [file for file in data if suffix_of(file) in PLAIN and (root / file).is_file()]
    if not (chosen := _chosen(tables or plain)):
        raise _no_data(root, files, tables or plain)
    left = (Skipped(file.as_posix(), "not a split's table") for file in files if file not in chosen)
    return tabular.read(config, root, chosen).noting(left)


def _unwrapped(root: Path, files: list[Path]) -> Path:
    """The folder inside all those that hold nothing but one other."""
    shared = zip(*{file.parent.parts for file in files}, strict=False)
    for names in map(set, shared):
        if len(names) > 1 or split_named(*names) or names == {"data"}:
            break
        root = root.joinpath(*names)
    return root


def _of_files(
    config: DataConfig, root: Path, files: list[Path], tables: list[Path], inputs: str | None
) -> Folder | None:
    """If the examples are files. One folder of them beside tables only illustrates those, unless a
    table gives them labels."""
    images = [] if config.text else [file for file in files if is_image(file)]
    inside = [file for file in files if file.parent.parts and is_text_file(file)]
    named = [file for file in inside if file.suffix.lower() == ".txt"]
    texts = named if 2 * len(named) >= len(inside) else inside
    by_images = Folder(config, root, files, images) if images and inputs != "text" else None
    if by_images and by_images.has_listed_labels:
        return by_images
    if (
        images
        and (inputs == "image" or len(images) >= len(texts))
        and not (texts and inputs == "text")
    ):
        has_classes = len({file.parent for file in images} - {Path()}) > bool(tables)
        is_most = len(images) > max(3, len(files) / 2) and inputs != "text"
        is_of_texts = tables and not (
            by_images and by_images.listed and by_images.listed.names_images
        )
        if has_classes or (is_most and not is_of_texts):
            return by_images or Folder(config, root, files, images)
        return None
    beside = {file.parent for file in tables if split_named(file.name)}
    examples = [file for file in texts if not ABOUT.fullmatch(file.name)]
    folders = {file.parent for file in examples} - beside
    # Files such as train.txt are tables.
    are_tables = len(folders) < 2 and (
        len(examples) < 2 or any(split_named(f.stem) for f in examples)
    )
    return (
        None if are_tables or len(folders) <= bool(tables) else Folder(config, root, files, texts)
    )


def _chosen(tables: list[Path]) -> dict[Path, str | None]:
    """With their splits. Not those that are the same again, in another format or further down."""
    splits = {file: split_of(file) for file in tables}
    if len(tables) == 1:
        return splits
    top = {
        split: min(len(f.parts) for f in tables if splits[f] == split)
        for split in set(splits.values())
    }
    chosen: dict[Path, Path] = {}
    for file, split in splits.items():
        if split and (len(file.parts) == top[split] or split_of(file.parent) == split):
            stem = (
                file.name[: file.name.lower().rindex(suffix_of(file))]
                if suffix_of(file)
                else file.name
            )
            chosen.setdefault(file.with_name(stem), file)
    return {file: splits[file] for file in chosen.values()}


def _no_data(root: Path, files: list[Path], tables: list[Path]) -> UserError:
    if packed := [file for file in files if archives.is_archive(file)]:
        return UserError(f"{root / packed[0]} is still packed; unpack it, or give its path")
    if tables and not any(map(is_image, files)):
        names = ", ".join(file.as_posix() for file in tables[:5])
        return UserError(f"{root} holds no table named train, only {names}; give the path of one")
    return UserError(f"{root} holds no folders of classes, and no table of its images; {FORMS}")
