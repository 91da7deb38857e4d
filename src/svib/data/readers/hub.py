"""Hugging Face data sets, on the hub or in a folder."""

import glob
from collections.abc import Iterator
from dataclasses import replace
from hashlib import sha256
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow.parquet as pq

from svib.core.errors import UserError, first_line
from svib.core.progress import progress
from svib.data.config import HUB, DataConfig
from svib.data.corpus import Corpus, Skipped
from svib.data.decoding import is_image
from svib.data.locations import cache_folder, visible
from svib.data.readers.assembly import of_image_files
from svib.data.readers.columns import label_column, unread
from svib.data.readers.labels import split_named
from svib.data.readers.rows import LabelReader
from svib.data.readers.tables import Table, plain, with_header
from svib.data.readers.tabular import label_like, of_tables, training_first

SAVED = ("dataset_dict.json", "state.json")


def read(config: DataConfig, path: Path | None) -> Corpus:
    """`path` is None for one on the hub."""
    loaded = _load(config, path)
    is_whole = len({name for name, _ in loaded}) == 1
    parts = {
        _table(
            f"{config.path}, split {name}", name, part, None if is_whole else split_named(name)
        ): part
        for name, part in loaded
        if is_whole or split_named(name)
    }
    if not parts:
        raise UserError(f"{config.path} has no split named train; choose another data set")
    images = [] if config.text else _image_columns(next(iter(parts.values())))
    if len(images) > 1:
        raise UserError(f"{config.path} has the images {' and '.join(images)}; keep one column")
    corpus = _of_images(config, parts, images[0]) if images else of_tables(config, list(parts))
    further = [name for name, _ in loaded if not (is_whole or split_named(name))]
    return corpus.noting(Skipped(name, "a further split") for name in further)


def is_saved(folder: Path) -> bool:
    """By `save_to_disk`, as a whole or a split at a time."""
    splits = (path for path in visible(folder) if split_named(path.name))
    return any((path / name).exists() for path in (folder, *splits) for name in SAVED)


def has_features(file: Path) -> bool:
    """`datasets` notes the names of classes, and which columns are images, in its Parquet files."""
    try:
        return file.suffix == ".parquet" and b"huggingface" in (pq.read_schema(file).metadata or {})
    except (OSError, ValueError):  # The table's reader says what is wrong.
        return False


def pinned_revision(path: str) -> str | None:
    """The commit that the data set is at now, so that it cannot move under a study."""
    from huggingface_hub import dataset_info

    try:
        return dataset_info(path.removeprefix(HUB)).sha
    except Exception as error:
        raise _unloadable(path, error) from error


def _load(config: DataConfig, path: Path | None) -> list[tuple[str, Any]]:
    """Each part with its split's name. Files are loaded one by one, since `datasets` would give
    the first one's names to the numbers of them all."""
    import datasets

    def one(file: object) -> Any:
        return datasets.load_dataset("parquet", data_files=glob.escape(str(file)), split="train")

    try:
        if path is None:
            name = str(config.path).removeprefix(HUB)
            loaded = datasets.load_dataset(name, config.subset, revision=config.revision)
        elif path.is_file():
            loaded = one(path)
        elif any((path / name).exists() for name in SAVED):
            loaded = datasets.load_from_disk(str(path))
        elif is_saved(path):
            saved = (folder for folder in visible(path) if (folder / SAVED[1]).exists())
            loaded = {folder.name: datasets.load_from_disk(str(folder)) for folder in saved}
        else:
            files = datasets.load_dataset_builder(str(path), config.subset).config.data_files
            if all(file.endswith(".parquet") for paths in files.values() for file in paths):
                return [(str(name), one(file)) for name, paths in files.items() for file in paths]
            loaded = datasets.load_dataset(str(path), config.subset)
    except Exception as error:  # Its errors, and those of its HTTP client, have no common base.
        raise _unloadable(config.path, error) from error
    return list(loaded.items()) if isinstance(loaded, dict) else [("train", loaded)]


def _unloadable(path: str | None, error: Exception) -> UserError:
    return UserError(
        f"cannot load {path} ({first_line(error)}); check its name and subset, and that "
        "huggingface.co can be reached. A data set that needs its own script is never run"
    )


def _image_columns(part: Any) -> list[str]:
    import datasets

    return [name for name, kind in part.features.items() if isinstance(kind, datasets.Image)]


def _table(place: str, name: str, part: Any, split: str | None) -> Table:
    """Without the images, but with each example's number, so that no row counts as empty."""
    cells = part.with_format("arrow").select_columns(
        [column for column in part.features if column not in _image_columns(part)]
    )
    frame = cells[:].to_pandas(ignore_metadata=True) if cells.features else pd.DataFrame()
    classes = {plain(c): kind.names for c, kind in part.features.items() if hasattr(kind, "names")}
    table = with_header(place, name, frame.reindex(range(len(part))), split=split, classes=classes)
    return replace(table, cells=table.cells.reindex(range(1, len(part) + 1)))


def _of_images(config: DataConfig, parts: dict[Table, Any], column: str) -> Corpus:
    key = sha256(repr((config.path, config.subset, config.revision)).encode()).hexdigest()[:16]
    folder, rows, ordered = (
        cache_folder("images", key),
        LabelReader(config),
        training_first([*parts]),
    )
    label = label_column(config, ordered[0])
    found = {
        table: rows.of(table, label_like(config, table, ordered[0], label)) for table in ordered
    }
    files, starts = list[str](), dict[str, int]()
    for table, part in parts.items():
        below = "".join(filter(str.isalnum, table.name))
        start, starts[below] = starts.get(below, 0), starts.get(below, 0) + len(part)
        names = {row: f"{below}/{start + row}" for row in found[table].index - 1}
        files += _export(part, column, folder.expanduser(), names)
    whole = pd.concat(found[table] for table in parts)
    corpus = of_image_files(
        config, folder.as_posix(), files, whole, rows.names.values(), rows.declared
    )
    further, remarks = unread(ordered[0], rows.read)
    further = [Skipped(name, "a column of text beside the images") for name, _ in further]
    corpus = replace(corpus, columns={"image": plain(column), "label": label})
    return corpus.noting([*rows.skipped, *further], remarks)


def _export(part: Any, column: str, folder: Path, files: dict[int, str]) -> Iterator[str]:
    """A file for each image, so that they are read as any other images are, a batch at a time."""
    import datasets

    raw = part.select_columns(column).cast_column(column, datasets.Image(decode=False))
    with progress("unpacking images", len(files)) as advance:
        for cells, file in zip(raw.select(list(files)), files.values(), strict=True):
            cell, path = cells[column] or {}, folder / file
            content = cell.get("bytes") or _linked(cell.get("path") or "")
            if not path.exists() or path.read_bytes() != content:
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(content)
            advance(1)
            yield file


def _linked(path: str) -> bytes:
    """An image that `datasets` left as a file. Empty for any other, which the check then names."""
    return Path(path).read_bytes() if is_image(Path(path)) and Path(path).is_file() else b""
