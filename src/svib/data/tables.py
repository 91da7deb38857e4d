"""Named columns of a CSV, TSV, JSON Lines or Parquet file, as text."""

import csv
from collections.abc import Mapping, Sequence
from io import StringIO
from itertools import islice, zip_longest
from pathlib import Path

import pandas as pd

from svib.data.places import read_text
from svib.errors import UserError, first_line

Columns = Mapping[str, Sequence[str]]
"""For each column, the headers that it may have. The first of them wins over the others."""

LABELLED_TEXT = {"text": ("text", "review"), "label": ("label", "sentiment")}
# The table's `attrs` that say which header each column was found under.
HEADERS = "headers"
JSON = (".jsonl", ".ndjson", ".json")
SEPARATORS = ",;\t|"
MOST_TITLE_ROWS = 20


def is_table(path: Path) -> bool:
    return _kind(path) in (".csv", ".tsv", ".tab", ".txt", ".parquet", *JSON)


def read_table(path: Path, columns: Columns, optional: Sequence[str] = ()) -> pd.DataFrame:
    """Without its empty rows. The index counts the file's rows from 1, for messages."""
    try:
        table = _cells(path, columns)
    except (OSError, ValueError) as error:
        cure = "give a whole .csv, .tsv, .jsonl or .parquet file"
        raise UserError(f"cannot read {path} ({first_line(error)}); {cure}") from None
    table = table.astype("string").replace(r"^\s*$", pd.NA, regex=True).dropna(how="all")
    if table.empty:
        raise UserError(f"{path} has no rows under its header; add them")
    headers = [_plain(name) for name in table]
    wanted = {**columns, **{name: (name,) for name in optional if name in headers}}
    chosen = {name: chosen_header(path, name, usual, headers) for name, usual in wanted.items()}
    found = {}
    for name, header in chosen.items():
        cells = table.loc[:, [other == header for other in headers]]
        if (wrong := cells.count(axis=1) != 1).any():
            raise UserError(
                f"{path}: row {wrong.idxmax()} should have one {header}; mend or remove it"
                + f", and {wrong.sum() - 1} more like it" * int(wrong.sum() > 1)
            )
        found[name] = cells.bfill(axis=1).iloc[:, 0] if cells.shape[1] > 1 else cells.iloc[:, 0]
    result = pd.DataFrame(found)
    result.attrs[HEADERS] = chosen
    return result


def chosen_header(where: object, column: str, usual: Sequence[str], headers: Sequence[str]) -> str:
    by_plain = {_plain(header): header for header in headers}
    fitting = [by_plain[name] for name in usual if name in by_plain]
    if usual[0] in by_plain or len(fitting) == 1:
        return fitting[0]
    if fitting:
        problem = f"has both {' and '.join(fitting)}"
    else:
        problem = f"has no column {usual[0]}, only {', '.join(map(repr, headers[:20]))}"
    cure = f"name the one with the {column}s in --{column} or data.{column}, or rename it {column}"
    raise UserError(f"{where} {problem}; {cure}")


def _kind(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def _cells(path: Path, columns: Columns) -> pd.DataFrame:
    if _kind(path) == ".parquet":
        return _counted(pd.read_parquet(path))
    text = read_text(path)
    if _kind(path) in JSON:
        lines = not text.lstrip().startswith("[")
        return _counted(pd.read_json(StringIO(text), lines=lines, dtype=False))
    csv.field_size_limit(max(csv.field_size_limit(), min(len(text), 2**31 - 1)))
    separator, place, header = _header(text, columns)
    rows: list[list[str]] = []
    try:
        for row in csv.reader(StringIO(text), delimiter=separator, strict=True):
            rows.append(row)
    except csv.Error as error:
        raise UserError(
            f"cannot read {path} at row {len(rows) + 1} ({error}); put a cell that holds a "
            "quotation mark in quotes, and double the mark"
        ) from None
    body = _counted(pd.DataFrame(dict(enumerate(zip_longest(*rows)))))[place + 1 :]
    if (extra := (body.iloc[:, len(header) :].fillna("") != "").any(axis=1)).any():
        raise UserError(f"{path}: row {extra.idxmax()} has more cells than the header; quote them")
    return body.iloc[:, : len(header)].set_axis(header, axis=1)


def _header(text: str, columns: Columns) -> tuple[str, int, list[str]]:
    """Its separator, row and cells: the first row that names the most of `columns`, or failing
    that, the first that has several cells."""

    def merit(candidate: tuple[str, int, list[str]]) -> tuple[int, bool, int]:
        cells = set(map(_plain, candidate[2])) - {""}
        named = sum(not cells.isdisjoint(names) for names in columns.values())
        return named, len(cells) > 1, -candidate[1]

    candidates = (
        (separator, place, row)
        for separator in SEPARATORS
        for place, row in enumerate(
            islice(csv.reader(StringIO(text), delimiter=separator), MOST_TITLE_ROWS)
        )
    )
    return max(candidates, key=merit, default=(",", 0, []))


def _counted(table: pd.DataFrame) -> pd.DataFrame:
    return table.set_axis(range(1, len(table) + 1))


def _plain(header: object) -> str:
    return str(header).strip().lower()
