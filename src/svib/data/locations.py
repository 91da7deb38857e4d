"""Where data lies: at the user's path, inside a package, or on the Hugging Face hub."""

__lazy_modules__ = ["huggingface_hub"]


import gzip
import os
import zlib
from functools import partial
from importlib.metadata import distribution
from pathlib import Path

import pandas as pd
from huggingface_hub import hf_hub_download
from platformdirs import user_cache_path

from svib.core.errors import UserError, first_line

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


def files_below(root: Path) -> list[Path]:
    """The visible files and empty folders at any depth, in order and relative to `root`."""

    def below(folder: Path, above: set[Path]) -> list[Path]:
        if (real := (root / folder).resolve()) in above:  # A link leads back up.
            return []
        found = []
        for path in visible(root / folder):
            inner = below(folder / path.name, above | {real}) if path.is_dir() else []
            found += inner or [folder / path.name]
        return found

    try:
        return below(Path(), set())
    except PermissionError as error:
        raise UserError(f"{error.filename} may not be read; allow that, or move it") from None


def cache_folder(*parts: str) -> Path:
    """Named from the home folder, so that the splits hold no path of one machine."""
    folder = user_cache_path("svib").joinpath(*parts)
    return "~" / folder.relative_to(Path.home()) if folder.is_relative_to(Path.home()) else folder


def read_utf8(path: Path, encoding: str | None = None) -> bytes:
    """Without a byte-order mark, and with one kind of line end."""
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    cure = "name its encoding in --encoding or data.encoding, such as cp1252, latin-1 or utf-16"
    try:
        with opener(path, "rt", encoding=encoding or "utf-8") as file:
            content = b"".join(map(str.encode, iter(partial(file.read, 2**24), "")))
    except UnicodeError:
        raise UserError(f"{path} is not {encoding or 'UTF-8'}; {cure}") from None
    except (OSError, EOFError, zlib.error) as error:
        raise UserError(f"cannot read {path} ({first_line(error)}); mend or remove it") from None
    if b"\0" in content[:2]:  # UTF-16 without its mark.
        raise UserError(f"{path} is not {encoding or 'UTF-8'}; {cure}")
    return content.removeprefix("\ufeff".encode())


def read_text(path: Path, encoding: str | None = None) -> str:
    return read_utf8(path, encoding).decode()


def check_name(path: Path | str) -> None:
    """For a name that is stored with the splits."""
    if (shown := str(path).encode(errors="backslashreplace").decode()) != str(path):
        raise UserError(f"the name of {shown} is not UTF-8; rename it, as `convmv -t utf8` does")


def child(folder: Path, *names: str) -> Path | None:
    """The first of `names` that `folder` holds, in any letter case."""
    held = {path.name.lower(): path for path in visible(folder)} if folder.is_dir() else {}
    return next((held[name.lower()] for name in names if name.lower() in held), None)


def packaged(package: str, file: str) -> Path:
    return Path(str(distribution(package).locate_file(file)))


def hub_splits(name: str, revision: str, folder: str, cure: str) -> list[pd.DataFrame]:
    """A data set's training and test tables."""
    files = (f"{folder}/{split}-00000-of-00001.parquet" for split in ("train", "test"))
    try:
        paths = [hf_hub_download(name, f, repo_type="dataset", revision=revision) for f in files]
    except OSError as error:
        raise UserError(f"cannot fetch {name} ({first_line(error)}); {cure}") from error
    return [pd.read_parquet(path) for path in paths]
