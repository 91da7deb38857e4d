"""A delimited table: where it starts, what parts its cells, and what its quotation marks mean."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Sequence
from functools import cached_property
from io import BytesIO, StringIO
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from svib.core.errors import UserError
from svib.core.progress import progress

# Where two fit, the one that is rarer in prose wins.
SEPARATORS = "\t|;,"
MOST_TITLE_ROWS, ROWS_TRIED, BYTES_TRIED, ROWS_AT_ONCE = 20, 200, 2**20, 50_000
EVEN_SHARE = 0.8
QUOTES = "say which with --quotes csv or --quotes plain, or data.quotes"

Naming = Callable[[Sequence[str]], float]
"""The share of the wanted columns that a row names."""


class Start(NamedTuple):
    """The header, or else the first row of data. `evenness` is the share of rows as wide as it."""

    place: int
    width: int
    named: float
    evenness: float


def start_of(rows: Sequence[Sequence[str]], naming: Naming) -> Start:
    """The row that names the most columns, or failing that, the first of the usual width."""
    filled = [sum(bool(cell.strip()) for cell in row) for row in rows]
    widths = Counter(len(row) for row, count in zip(rows, filled, strict=True) if count)
    usual = max(widths, key=lambda width: (widths[width], width), default=1)

    def merit(place: int) -> tuple[float, bool, bool, bool, int]:
        row, named = rows[place], naming(rows[place])
        # A class may be called "question", but then it recurs.
        if named < 1 and any(
            cell.strip() and other[column : column + 1] == [cell]
            for column, cell in enumerate(row)
            if naming([cell])
            for other in (*rows[:place], *rows[place + 1 :])
        ):
            named = 0
        is_wide = filled[place] >= min(2, usual)
        return named * is_wide, is_wide, len(row) == usual, filled[place] > 0, -place

    if not rows:
        return Start(0, 1, 0, 0)
    place = max(range(min(len(rows), MOST_TITLE_ROWS)), key=merit)
    width = max(1, len(rows[place]))
    return Start(place, width, merit(place)[0], (width > 1) * widths[width] / (widths.total() or 1))


def read_delimited(
    path: Path, content: bytes, naming: Naming, quotes: str | None
) -> tuple[pd.DataFrame, list[str]]:
    """The cells from the table's start on, by row from 1, and remarks for the user."""
    separator, start, line = _layout(content[:BYTES_TRIED].decode(errors="ignore"), naming)
    body = content.split(b"\n", line)[-1]
    body = body if separator == "\t" or not start.named else _unspaced(body, separator.encode())
    marks = _Marks(path, body, separator.encode(), start)
    is_quoted = marks.enclose() if quotes is None else quotes == "csv"
    marks.check(is_quoted)
    if not body.strip():
        return pd.DataFrame(), []
    chunks = pd.read_csv(
        buffer := BytesIO(body),
        sep=separator,
        names=range(start.width),
        usecols=range(start.width),
        index_col=False,
        quoting=csv.QUOTE_MINIMAL if is_quoted else csv.QUOTE_NONE,
        dtype="string",
        na_filter=False,
        skip_blank_lines=False,
        chunksize=ROWS_AT_ONCE,
    )
    parts, done = [], 0
    with progress(f"reading {path.name}", len(body)) as advance:
        for chunk in chunks:
            parts.append(chunk)
            advance(buffer.tell() - done)
            done = buffer.tell()
    cells = pd.concat(parts)
    cells.index += start.place + 1
    is_told = quotes is None and not is_quoted and marks.cell.search(body)
    remark = f"Quotation marks in {path.name!r} are read as plain characters (see --quotes)."
    return cells, [remark] * bool(is_told)


def _layout(head: str, naming: Naming) -> tuple[str, Start, int]:
    """The separator, the start, and the number of lines above that."""
    csv.field_size_limit(max(csv.field_size_limit(), BYTES_TRIED))
    found = []
    for separator in SEPARATORS:
        for quoting in (csv.QUOTE_MINIMAL, csv.QUOTE_NONE):
            reader = csv.reader(StringIO(head), delimiter=separator, quoting=quoting)
            rows, lines = [], [0]
            for row in islice(reader, ROWS_TRIED):
                rows.append(row)
                lines.append(reader.line_num)
            start = start_of(rows, naming)
            is_even = start.evenness >= EVEN_SHARE
            merit = start.named == 1, is_even, bool(start.named) and start.width == 1, start.named
            found.append(((*merit, start.evenness), (separator, start, lines[start.place])))
    return max(found, key=lambda pair: pair[0])[1]


def _unspaced(body: bytes, separator: bytes) -> bytes:
    """Where the header has a space after each separator, quoted cells have one before them too."""
    header = body[: body.find(b"\n")]
    if not 0 < header.count(separator + b" ") == header.count(separator):
        return body
    return re.sub(rb'(%b) +(?=")|("[^"]*")' % re.escape(separator), rb"\1\2", body)


class _Marks:
    """The cells that start with a quotation mark. In CSV such a cell runs to the closing mark,
    over separators and lines. In plain TSV the mark is a character like any other."""

    def __init__(self, path: Path, body: bytes, separator: bytes, start: Start) -> None:
        self._path, self._body, self._separator, self._start = path, body, separator, start
        end = re.escape(separator) + b"\n"
        self.cell = re.compile(rb'"(?<![^%b]")((?:[^"]++|"")*+)("(?![^%b]))?' % (end, end))
        self._outline = self.cell.sub(b"\0", body)

    def enclose(self) -> bool:
        """Whether the marks enclose cells."""
        is_tab, needed, count = self._separator == b"\t", False, 0
        swallowing = []
        for count, match in enumerate(self.cell.finditer(self._body), 1):  # noqa: B007
            if not match[2]:
                return not is_tab
            rows = self._rows_inside(match) if is_tab or b"\n" in match[1] else []
            if rows and (is_tab or self._hold_labels(rows)):
                swallowing.append(match)
            else:
                needed = needed or bool(re.search(rb'["\t\n]|^\s|\s$|^$', match[1]))
        # A program that writes CSV leaves no mark outside its quotes.
        has_bare = b'"' in self._outline
        is_throughout = count >= self._outline.strip().count(b"\n") and not has_bare
        if swallowing and not is_throughout:
            is_plain = has_bare or (
                not needed and self._hold_labels(self._rows_inside(swallowing[0]))
            )
            if is_tab and is_plain:
                return False
            if not (is_tab and needed) or self._is_even(self._body):
                raise UserError(
                    f"{self._path}: the quotation mark in row {self._row(swallowing[0].start())} "
                    f"may enclose a cell, or be a plain character; {QUOTES}"
                )
        # Excel also encloses each cell that holds a comma.
        for_commas = b"," in self._body and not (b"," in self._outline or has_bare)
        return not is_tab or needed or is_throughout or for_commas

    def check(self, is_quoted: bool) -> None:
        """Stop where pandas would drop a mark or a cell."""
        for match in self.cell.finditer(self._body) if is_quoted else ():
            if not match[2]:
                raise UserError(
                    f"cannot read {self._path} at row {self._row(match.start())}; put a cell that "
                    "holds a quotation mark in quotes and double the mark, or add --quotes plain"
                )
        for place, line in enumerate(BytesIO(self._outline if is_quoted else self._body)):
            if line.count(self._separator) >= self._start.width:
                extra = line.split(self._separator)[self._start.width :]
                if any(cell.strip() for cell in extra):
                    raise UserError(
                        f"{self._path}: row {self._start.place + place + 1} has more cells than "
                        f"the header or first row; quote them, or if quotation marks are "
                        f"misread, {QUOTES.replace('which', 'so')}"
                    )

    def _row(self, offset: int) -> int:
        return self._start.place + 1 + self.cell.sub(b"", self._body[:offset]).count(b"\n")

    def _is_row(self, line: bytes) -> bool:
        return line.count(self._separator) + 1 == self._start.width

    def _is_even(self, content: bytes) -> bool:
        return all(self._is_row(line) for line in BytesIO(content) if line.strip())

    def _rows_inside(self, match: re.Match[bytes]) -> list[list[bytes]]:
        """The lines that a cell spans, if most of them are whole rows as they stand."""
        if self._separator not in match[1]:
            return []
        first = self._body.rfind(b"\n", 0, match.start()) + 1
        last = self._body.find(b"\n", match.end())
        lines = [*filter(bytes.strip, self._body[first : None if last < 0 else last].split(b"\n"))]
        rows = [line.split(self._separator) for line in lines if self._is_row(line)]
        return rows if 2 * len(rows) > len(lines) else []

    def _hold_labels(self, rows: list[list[bytes]]) -> bool:
        """Whether in some column they all have values that other rows have too."""
        return any(
            set(map(bytes.strip, column)) <= known
            for column, known in zip(zip(*rows, strict=True), self._values, strict=False)
        )

    @cached_property
    def _values(self) -> list[set[bytes]]:
        """Of each column, in the first rows."""
        lines = filter(self._is_row, islice(BytesIO(self._outline), 10 * ROWS_TRIED))
        columns = zip(*(line.split(self._separator) for line in lines), strict=True)
        return [set(map(bytes.strip, column)) - {b""} for column in columns]
