"""Version marks on what the pipeline stores. `docs/outputs.md` describes each format."""

import json
import shutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from svib.core.errors import UserError

VERSION = 1
MANIFEST = "manifest.json"


def empty_folder(folder: Path) -> None:
    """DVC clears a stage's outputs, but a script that is run by hand finds the old ones."""
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)


def write_manifest(folder: Path, **fields: Any) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    text = json.dumps({"format": VERSION, **fields}, indent=1, allow_nan=False)
    (folder / MANIFEST).write_bytes(text.encode() + b"\n")


def read_manifest(folder: Path) -> dict[str, Any]:
    path = existing(folder / MANIFEST)
    fields: dict[str, Any] = json.loads(path.read_bytes())
    _check_version(path, fields.pop("format", None))
    return fields


def write_records(path: Path, parts: Iterable[pd.DataFrame]) -> None:
    """One table, of which only a part is in memory at a time."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.unlink(missing_ok=True)  # It may be a link into DVC's cache.
    tables = (pa.Table.from_pandas(part, preserve_index=False) for part in parts)
    first = next(tables)
    marks = first.schema.metadata | {b"PANDAS_ATTRS": json.dumps({"format": VERSION})}
    with pq.ParquetWriter(path, first.schema.with_metadata(marks)) as writer:
        for table in chain([first], tables):
            writer.write_table(table)


def read_records(path: Path, without: Sequence[str] = (), where: Any = None) -> pd.DataFrame:
    """`where` is a pyarrow expression that picks rows."""
    columns = [name for name in pq.read_schema(existing(path)).names if name not in without]
    records = pd.read_parquet(path, columns=columns, filters=where)
    _check_version(path, records.attrs.pop("format", None))
    return records


@contextmanager
def growing_array(path: Path) -> Iterator[Callable[[NDArray[Any]], int]]:
    """Gives a function that appends float32 rows to a `.npy` file, and returns the first's number.

    Not a memory map, which would answer a full disk with a bus error.
    """
    shape: list[int] = [0]

    def write_header() -> None:
        header = {"descr": "<f4", "fortran_order": False, "shape": tuple(shape)}
        np.lib.format.write_array_header_1_0(file, header)  # It leaves room for more rows.

    def append(rows: NDArray[Any]) -> int:
        if not file.tell():
            shape.extend(rows.shape[1:])
            write_header()
        file.write(rows.astype("<f4", copy=False).tobytes())
        shape[0] += len(rows)
        return shape[0] - len(rows)

    with path.open("wb") as file:
        yield append
        file.seek(0)
        write_header()


def read_csv(path: Path) -> pd.DataFrame:
    return pd.read_csv(existing(path), keep_default_na=False, na_values=[""])


def write_csv(path: Path, table: pd.DataFrame) -> None:
    table.to_csv(path, index=False, float_format="%.10g", lineterminator="\n")


def existing(path: Path) -> Path:
    if not path.exists():
        raise UserError(f"{path} does not exist: run `dvc repro` or `dvc pull` in the project")
    return path


def _check_version(path: Path, version: object) -> None:
    if version != VERSION:
        raise UserError(
            f"{path} has format {version}, and this svib reads format {VERSION}: "
            "upgrade svib, or rebuild the file with `dvc repro`"
        )
