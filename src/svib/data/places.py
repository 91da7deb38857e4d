"""Where data lies: at the user's path, inside a package, or on the Hugging Face hub."""

import gzip
import os
from importlib.metadata import distribution
from pathlib import Path

import pandas as pd

from svib.errors import UserError, first_line

LEFTOVERS = ("__macosx", "thumbs.db", "desktop.ini")


def located(path: str) -> Path:
    """A queued experiment runs in a copy of the project, which lacks what git ignores."""
    return Path(os.environ.get("DVC_ROOT", ""), Path(path).expanduser())


def existing(path: str, cure: str) -> Path:
    if not (found := located(path)).exists():
        raise UserError(f"{path} does not exist; {cure}")
    return found


def visible(folder: Path) -> list[Path]:
    """What `folder` holds, in order, without what systems and editors leave there."""
    names = sorted(name for name in os.listdir(folder) if name.lower() not in LEFTOVERS)
    return [folder / name for name in names if not name.startswith(".")]


def files_below(root: Path, below: Path = Path()) -> list[Path]:
    """The visible files and empty folders at any depth, in order and relative to `root`."""
    found = []
    for path in visible(root / below):
        inner = files_below(root, below / path.name) if path.is_dir() else []
        found += inner or [below / path.name]
    return found


def read_text(path: Path) -> str:
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with opener(path, "rt", encoding="utf-8-sig") as file:
            return str(file.read())
    except UnicodeDecodeError:
        raise UserError(f"{path} is not UTF-8; save it as that") from None
    except (OSError, EOFError) as error:
        raise UserError(f"cannot read {path} ({first_line(error)}); mend or remove it") from None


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
