"""Hugging Face data sets, on the hub or in a folder."""

import glob
from collections.abc import Iterator
from dataclasses import replace
from hashlib import sha256
from pathlib import Path
from typing import Any

import pandas as pd
from platformdirs import user_cache_path

from svib.config.data import HUB, DataConfig
from svib.data.corpus import Corpus, Skipped
from svib.data.labels import split_named
from svib.data.own.assembly import assembled, checked_texts, of_photos
from svib.data.own.tabular import named_splits, wanted_columns
from svib.data.pictures import is_photo
from svib.data.tables import chosen_header
from svib.errors import UserError, first_line

SAVED = ("dataset_dict.json", "state.json")
NO_LABEL = -1


def read(config: DataConfig, path: Path | None) -> Corpus:
    """`path` is None for one on the hub."""
    import datasets

    where, skipped, parts = str(config.path), [], _load(config, path)
    features = next(iter(parts.values())).features
    images = [name for name, kind in features.items() if isinstance(kind, datasets.Image)]
    coded = [name for name, kind in features.items() if isinstance(kind, datasets.ClassLabel)]
    usual = wanted_columns(config)
    if len(coded) == 1 and not config.label:
        label = coded[0]
    else:
        label = chosen_header(where, "label", usual["label"], list(features))
    if len(images) > 1 and not config.text:
        raise UserError(f"{where} has the images {' and '.join(images)}; keep one of the columns")
    role = "image" if images and not config.text else "text"
    column = images[0] if role == "image" else chosen_header(where, role, usual[role], [*features])
    names = getattr(features[label], "names", ())

    labels, splits, rows, kept = [], [], [], {}
    for name, part in parts.items():
        split = split_named(name) if len(parts) > 1 else "train"
        own = [None if names and cell == NO_LABEL else cell for cell in part[label][:]]
        if split is None or all(cell is None for cell in own):
            skipped.append(Skipped(name, "a split without labels" if split else "a further split"))
            continue
        if None in own:
            raise UserError(f"{where}: {name}[{own.index(None)}] has no label; mend or remove it")
        labels += [names[cell] for cell in own] if names else own
        splits += [split] * len(own)
        rows += [(name, row) for row in range(len(own))]
        kept[name] = part
    if not kept:
        raise UserError(f"{where} has no labelled split named train; choose another data set")

    further = {header.lower(): header for header in features}

    def cells(header: str) -> pd.Series:
        return pd.Series([cell for part in kept.values() for cell in part[header][:]], dtype=object)

    if len(parts) == 1 and "split" in further:
        splits = list(named_splits(where, cells(further["split"]).astype(str)))

    def assemble(values: object) -> Corpus:
        return assembled(values, labels, splits, names)

    if role == "text":
        corpus = assemble(
            checked_texts(cells(column), lambda at: "{}: {}[{}]".format(where, *rows[at]))
        )
    else:
        folder = _image_folder(config)
        files = list(_export(kept, column, folder.expanduser()))
        corpus = of_photos(config, folder.as_posix(), files, assemble)
    if config.held_out and "domain" in further:
        corpus = replace(corpus, domains=cells(further["domain"]).astype(str).to_numpy(object))
    columns = {role: column.lower(), "label": label.lower()}
    return replace(corpus, skipped=tuple(skipped), columns=columns)


def pinned_revision(path: str) -> str | None:
    """The commit that the data set is at now, so that it cannot move under a study."""
    from huggingface_hub import dataset_info

    try:
        return dataset_info(path.removeprefix(HUB)).sha
    except Exception as error:
        raise _unloadable(path, error) from error


def _load(config: DataConfig, path: Path | None) -> dict[str, Any]:
    import datasets

    try:
        if path is None or not any((path / name).exists() for name in SAVED):
            name, files = str(path or config.path).removeprefix(HUB), {}
            if path and path.is_file():
                name, files = "parquet", {"data_files": glob.escape(str(path))}
            loaded = datasets.load_dataset(name, config.subset, revision=config.revision, **files)
        else:
            loaded = datasets.load_from_disk(str(path))
    except Exception as error:  # Its errors, and those of its HTTP client, have no common base.
        raise _unloadable(config.path, error) from error
    return dict(loaded) if isinstance(loaded, dict) else {"train": loaded}


def _unloadable(path: str | None, error: Exception) -> UserError:
    return UserError(
        f"cannot load {path} ({first_line(error)}); check its name and subset, and that "
        "huggingface.co can be reached. A data set that needs its own script is never run"
    )


def _image_folder(config: DataConfig) -> Path:
    """Named from the home folder, so that the splits hold no path of one machine."""
    name = sha256(repr((config.path, config.subset, config.revision)).encode()).hexdigest()[:16]
    folder = user_cache_path("svib") / "images" / name
    return "~" / folder.relative_to(Path.home()) if folder.is_relative_to(Path.home()) else folder


def _export(parts: dict[str, Any], column: str, folder: Path) -> Iterator[str]:
    """A file for each image, so that they are read as any other photos are, a batch at a time."""
    import datasets

    for name, part in parts.items():
        below = "".join(filter(str.isalnum, name))
        (folder / below).mkdir(parents=True, exist_ok=True)
        raw = part.select_columns(column).cast_column(column, datasets.Image(decode=False))
        for row, cells in enumerate(raw):
            cell, file = cells[column] or {}, f"{below}/{row}"
            content = cell.get("bytes") or _linked(cell.get("path") or "")
            if not (folder / file).exists() or (folder / file).read_bytes() != content:
                (folder / file).write_bytes(content)
            yield file


def _linked(path: str) -> bytes:
    """An image that `datasets` left as a file. Empty for any other, which the check then names."""
    return Path(path).read_bytes() if is_photo(Path(path)) and Path(path).is_file() else b""
