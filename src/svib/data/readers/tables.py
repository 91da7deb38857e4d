"""A CSV, TSV, JSON, Parquet or Excel file as columns of text."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from io import BytesIO
from pathlib import Path
from typing import Any

import pandas as pd

from svib.core.errors import UserError, first_line
from svib.core.section import choices
from svib.data.config import DataConfig
from svib.data.locations import read_utf8
from svib.data.readers.delimited import ROWS_TRIED, Naming, read_delimited, start_of
from svib.data.readers.labels import split_named

Columns = Mapping[str, Sequence[str]]
"""For each column, the headers that it may have. The first of them wins over the others."""

LABELLED_TEXT = {"text": ("text", "review"), "label": ("label", "sentiment")}
JSON = (".jsonl", ".ndjson", ".json")
WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
SUFFIXES = (".csv", ".tsv", ".tab", ".parquet", *JSON, *WORKBOOKS)
# Tables only where nothing else is.
PLAIN = (".txt", "")
USUAL_FORM = DataConfig(source="")


@dataclass(frozen=True, eq=False)
class Table:
    """`cells` has no empty row. Its index counts the file's rows from 1, and its headers are in
    lower case, or are numbers from 1. `is_guessed` says that nothing showed the first row to be a
    header. `classes` has the names that the file gives to a column's
    numbers. `place` is the table in messages, and `name` in notes."""

    place: str
    name: str
    cells: pd.DataFrame
    split: str | None = None
    has_header: bool = True
    is_guessed: bool = False
    classes: Mapping[str, Sequence[str]] = field(default_factory=dict)
    remarks: tuple[str, ...] = ()

    @property
    def headers(self) -> list[str]:
        return list(dict.fromkeys(self.cells))

    def header(self, given: str) -> str | None:
        """Of the column with this name, or else this number."""
        if (name := plain(given)) in self.headers:
            return name
        is_place = name.isdecimal() and 0 < int(name) <= self.cells.shape[1]
        return str(self.cells.columns[int(name) - 1]) if is_place else None

    def column(self, header: str, rows: int | None = None) -> pd.Series:
        """As strings, and missing where blank. Of the first `rows`, if given."""
        first, *twins = (_strings(cells[:rows]) for _, cells in self.cells[[header]].items())
        for twin in twins:  # As where JSON spells a key in two ways.
            self.refuse(first.notna() & twin.notna(), f"should have one {header}")
            first = first.fillna(twin)
        return first

    def refuse(self, wrong: pd.Series, problem: str, cure: str = "mend or remove it") -> None:
        if wrong.any():
            more = f" (as {wrong.sum() - 1:,} more)" * int(wrong.sum() > 1)
            raise UserError(f"{self.place}: row {wrong.idxmax()} {problem}{more}; {cure}")


def plain(header: object) -> str:
    return str(header).strip().lower()


def suffix_of(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def read_tables(path: Path, wanted: Columns, form: DataConfig = USUAL_FORM) -> list[Table]:
    """One, or a workbook's sheets. `wanted` helps to find the header."""
    naming = partial(_share_named, wanted)
    try:
        tables = _read(path, naming, form)
    except UserError:
        raise
    except Exception as error:  # The parsers' errors have no common base.
        cure = "give a whole .csv, .tsv, .jsonl, .parquet or .xlsx file"
        raise UserError(f"cannot read {path} ({first_line(error)}); {cure}") from error
    if not (tables := [table for table in tables if len(table.cells)]):
        raise UserError(f"{path} has no rows under its header; add them")
    return tables


def read_columns(
    path: Path, wanted: Columns, optional: Sequence[str] = (), form: DataConfig = USUAL_FORM
) -> pd.DataFrame:
    """For a table whose columns are known beforehand, and full."""
    table, *sheets = read_tables(path, wanted, form)
    if sheets:
        raise UserError(f"{path} has several sheets; keep one")
    found = {}
    for role, usual in {**wanted, **{n: [n] for n in optional if n in table.headers}}.items():
        if not (header := next((name for name in usual if name in table.headers), None)):
            raise UserError(f"{lacking(table, usual[0])}; rename one in its header")
        found[role] = table.column(header)
        table.refuse(found[role].isna(), f"should have one {header}")
    return pd.DataFrame(found)


def lacking(table: Table, header: str) -> str:
    return f"{table.place} has no column {header}, only {', '.join(map(repr, table.headers[:20]))}"


def with_header(place: str, name: str, cells: pd.DataFrame, **more: Any) -> Table:
    """From cells that have their headers."""
    cells = cells.set_axis(map(plain, cells), axis=1).set_axis(range(1, len(cells) + 1))
    return Table(place, name, _filled(cells), **more)


def _read(path: Path, naming: Naming, form: DataConfig) -> list[Table]:
    place, suffix = str(path), suffix_of(path)
    if suffix in WORKBOOKS:
        return _sheets(path, naming, form)
    if suffix == ".parquet":
        return [with_header(place, path.name, pd.read_parquet(path))]
    content = read_utf8(path, form.encoding)
    if suffix in JSON:
        return [_of_json(path, content, naming)]
    cells, remarks = read_delimited(path, content, naming, form.quotes)
    return [_headed(Table(place, path.name, cells, remarks=tuple(remarks)), naming, form.header)]


def _of_json(path: Path, content: bytes, naming: Naming) -> Table:
    """Records, in a list or a line each. Or one object: of columns, of one list of records, or
    with a label for each name."""
    lines = not content[:1000].lstrip().startswith(b"[")
    if not lines or suffix_of(path) != ".json" or re.match(rb"\s*\{.*\}\s*\n\s*\{", content):
        cells = pd.read_json(BytesIO(content), lines=lines, dtype=False)
        return with_header(str(path), path.name, cells)
    whole = json.loads(content)
    if not any(isinstance(value, list | dict) for value in whole.values()):
        cells = pd.DataFrame(whole.items(), columns=["1", "2"])
        return with_header(str(path), path.name, cells, has_header=False)
    lists = [value for value in whole.values() if isinstance(value, list)]
    if not naming(list(whole)) and len(lists) != 1:
        raise ValueError("it is no list of records")
    return with_header(
        str(path), path.name, pd.DataFrame(whole if naming(list(whole)) else lists[0])
    )


def _sheets(path: Path, naming: Naming, form: DataConfig) -> list[Table]:
    options: dict[str, Any] = {"header": None, "dtype": object, "keep_default_na": False}
    sheets = pd.read_excel(path, None, engine="calamine", **options)
    if form.subset and form.subset not in sheets:
        raise UserError(f"{path} has no sheet {form.subset}; {choices(form.subset, sheets)}")
    tables = []
    for name in [form.subset] if form.subset else sheets:
        cells = sheets[name].astype("string").fillna("")
        cells.index += 1
        start = start_of(cells[:ROWS_TRIED].to_numpy().tolist(), naming)
        split = split_named(name) if len(sheets) > 1 else None
        table = Table(f"{path}, sheet {name!r}", name, cells[start.place :], split)
        tables.append(_headed(table, naming, form.header))
    return tables


def _headed(table: Table, naming: Naming, has_header: bool | None) -> Table:
    """From cells that start with the header, if there is one. A first row is data if it names no
    wanted column and has a value that recurs below, as a label does."""
    if (cells := _filled(table.cells)).empty:
        return replace(table, cells=cells)
    first, remarks = [plain(cell) for cell in cells.iloc[0]], list(table.remarks)
    same = cells.eq(cells.iloc[0])
    repeats = same.all(axis=1)
    recurring = same[~repeats].any()
    is_guessed = False
    if has_header is None:
        named = naming([cell for cell, again in zip(first, recurring, strict=True) if not again])
        counts = [cell for cell in first if cell] == [*map(str, range(sum(map(bool, first))))]
        is_data = any(cell and again for cell, again in zip(first, recurring, strict=True))
        has_header = bool(named or naming(first) == 1 or counts or not is_data)
        is_guessed = has_header and not (naming(first) or counts)
    if not has_header:
        first = [""] * len(first)
        remarks.append(f"{table.name!r} is read without a header (see --header).")
    elif repeats.sum() > 1:
        remarks.append(f"{table.name!r} repeats its header, which is no example.")
    if cells.index[0] > 1 and not has_header:
        remarks.append(f"{table.name!r} is read from row {cells.index[0]} on.")
    headers = [name or str(number) for number, name in enumerate(first, 1)]
    cells = (cells[~repeats] if has_header else cells).set_axis(headers, axis=1)
    return replace(
        table, cells=cells, has_header=has_header, is_guessed=is_guessed, remarks=tuple(remarks)
    )


def _share_named(wanted: Columns, row: Sequence[str]) -> float:
    cells = set(map(plain, row))
    return sum(not cells.isdisjoint(names) for names in wanted.values()) / len(wanted)


def _filled(cells: pd.DataFrame) -> pd.DataFrame:
    blank = pd.Series(True, cells.index)
    for _, column in cells.items():
        blank[blank] = _strings(column[blank]).isna()
    return cells[~blank]


def _strings(cells: pd.Series) -> pd.Series:
    strings = cells.astype("string")
    return strings.mask(strings.str.strip() == "")
