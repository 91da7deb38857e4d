"""Where data lies: at the user's path, inside a package, or on the Hugging Face hub."""

import os
from importlib.metadata import distribution
from pathlib import Path

import pandas as pd

from svib.errors import UserError, first_line


def located(path: str) -> Path:
    """A queued experiment runs in a copy of the project, which lacks what git ignores."""
    return Path(os.environ.get("DVC_ROOT", ""), Path(path).expanduser())


def existing(path: str, cure: str) -> Path:
    if not (found := located(path)).exists():
        raise UserError(f"{path} does not exist; {cure}")
    return found


def visible(folder: Path) -> list[Path]:
    """What `folder` holds, in order, without what systems and editors leave there."""
    return [folder / name for name in sorted(os.listdir(folder)) if not name.startswith(".")]


def child(folder: Path, *names: str) -> Path | None:
    """The first of `names` that `folder` holds, in any letter case."""
    held = {path.name.lower(): path for path in visible(folder)} if folder.is_dir() else {}
    return next((held[name.lower()] for name in names if name.lower() in held), None)


def packaged(package: str, file: str) -> Path:
    return Path(str(distribution(package).locate_file(file)))


def hub_splits(name: str, revision: str, folder: str, cure: str) -> list[pd.DataFrame]:
    """A data set's training and test tables."""
    from huggingface_hub import hf_hub_download

    files = (f"{folder}/{split}-00000-of-00001.parquet" for split in ("train", "test"))
    try:
        paths = [hf_hub_download(name, f, repo_type="dataset", revision=revision) for f in files]
    except OSError as error:
        raise UserError(f"cannot fetch {name} ({first_line(error)}); {cure}") from error
    return [pd.read_parquet(path) for path in paths]
