"""Named columns of a CSV, TSV, JSON Lines or Parquet file, as text."""

import csv
import gzip
from collections.abc import Mapping, Sequence
from io import StringIO
from itertools import islice, zip_longest
from pathlib import Path

import pandas as pd

from svib.errors import UserError, first_line

Columns = Mapping[str, Sequence[str]]
"""For each column, the headers that it may have."""

LABELLED_TEXT = {"text": ("text", "review"), "label": ("label", "sentiment")}
SEPARATORS = ",;\t|"
MOST_TITLE_ROWS = 20


def read_table(path: Path, columns: Columns, optional: Sequence[str] = ()) -> pd.DataFrame:
    """Without its empty rows. The index counts the file's rows from 1, for messages."""
    try:
        table = _cells(path, columns)
    except UnicodeDecodeError:
        raise UserError(f"{path} is not UTF-8; save it as that") from None
    except (OSError, EOFError, ValueError, csv.Error) as error:
        cure = "give a whole .csv, .tsv, .jsonl or .parquet file"
        raise UserError(f"cannot read {path} ({first_line(error)}); {cure}") from None
    table = table.astype("string").replace(r"^\s*$", pd.NA, regex=True).dropna(how="all")
    headers, found = [_plain(name) for name in table], {}
    for name, aliases in {**columns, **{name: (name,) for name in optional}}.items():
        alias = next((alias for alias in aliases if alias in headers), None)
        if alias is None and name in optional:
            continue
        if alias is None or table.empty:
            raise UserError(f"{path} has no rows under a header {' or '.join(aliases)}; add them")
        cells = table.loc[:, [header == alias for header in headers]]
        if (wrong := cells.count(axis=1) != 1).any():
            raise UserError(f"{path}: row {wrong.idxmax()} should have one {alias}; mend it")
        found[name] = cells.bfill(axis=1).iloc[:, 0] if cells.shape[1] > 1 else cells.iloc[:, 0]
    return pd.DataFrame(found)


def _cells(path: Path, columns: Columns) -> pd.DataFrame:
    kind = Path(path.name.lower().removesuffix(".gz")).suffix
    if kind == ".parquet":
        return _counted(pd.read_parquet(path))
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    with opener(path, "rt", encoding="utf-8-sig") as file:
        text = file.read()
    if kind in (".jsonl", ".ndjson", ".json"):
        return _counted(pd.read_json(StringIO(text), lines=True, dtype=False))
    for separator in SEPARATORS:
        first = islice(csv.reader(StringIO(text), delimiter=separator), MOST_TITLE_ROWS)
        for place, header in enumerate(first):
            if all(set(names) & set(map(_plain, header)) for names in columns.values()):
                rows = csv.reader(StringIO(text), delimiter=separator, strict=True)
                return _below(
                    path, header, pd.DataFrame(dict(enumerate(zip_longest(*rows))))[place + 1 :]
                )
    wanted = " and ".join(names[0] for names in columns.values())
    raise UserError(f"{path} has no header that names the columns {wanted}; add one")


def _below(path: Path, header: list[str], rows: pd.DataFrame) -> pd.DataFrame:
    rows = rows.set_axis(rows.index + 1)
    if (extra := (rows.iloc[:, len(header) :].fillna("") != "").any(axis=1)).any():
        raise UserError(f"{path}: row {extra.idxmax()} has more cells than the header; quote them")
    return rows.iloc[:, : len(header)].set_axis(header, axis=1)


def _counted(table: pd.DataFrame) -> pd.DataFrame:
    return table.set_axis(range(1, len(table) + 1))


def _plain(header: object) -> str:
    return str(header).strip().lower()
