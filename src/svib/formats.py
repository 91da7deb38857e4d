"""Version marks on what the pipeline stores. `docs/outputs.md` describes each format."""

import json
from pathlib import Path
from typing import Any

import pandas as pd

from svib.errors import UserError

VERSION = 1
MANIFEST = "manifest.json"


def write_manifest(folder: Path, **fields: Any) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    text = json.dumps({"format": VERSION, **fields}, indent=1, allow_nan=False)
    (folder / MANIFEST).write_text(text + "\n", encoding="utf-8")


def read_manifest(folder: Path) -> dict[str, Any]:
    path = _existing(folder / MANIFEST)
    fields: dict[str, Any] = json.loads(path.read_bytes())
    _check_version(path, fields.pop("format", None))
    return fields


def write_records(path: Path, records: pd.DataFrame) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    records.attrs["format"] = VERSION
    records.to_parquet(path, index=False)


def read_records(path: Path) -> pd.DataFrame:
    records = pd.read_parquet(_existing(path))
    _check_version(path, records.attrs.pop("format", None))
    return records


def write_csv(path: Path, table: pd.DataFrame) -> None:
    table.to_csv(path, index=False, float_format="%.10g", lineterminator="\n")


def _existing(path: Path) -> Path:
    if not path.exists():
        raise UserError(f"{path} does not exist: run `dvc repro` or `dvc pull` in the project")
    return path


def _check_version(path: Path, version: object) -> None:
    if version != VERSION:
        raise UserError(
            f"{path} has format {version}, and this svib reads format {VERSION}: "
            "upgrade svib, or rebuild the file with `dvc repro`"
        )
