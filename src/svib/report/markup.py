"""A table as Markdown, LaTeX and CSV. Whatever its cells hold stays plain text."""

import csv
import re
from collections.abc import Callable
from dataclasses import dataclass
from io import StringIO
from typing import NamedTuple

from svib.core.text import text_table


class Span(NamedTuple):
    """`mark` is empty, or HTML's name for it: `del`, `ins` or `strong`."""

    text: str
    mark: str = ""


Cell = str | list[Span]


@dataclass(frozen=True)
class Table:
    """The first `labels` columns hold words, and the others numbers. With `prose`, the last one
    holds running text."""

    caption: str
    header: list[str]
    rows: list[list[Cell]]
    labels: int = 1
    prose: bool = False


LATEX = str.maketrans(
    {
        **{c: rf"\{c}" for c in "#$%&_{}"},
        # After a row's end, these would be read as its options.
        **{c: f"{{{c}}}" for c in "[]*"},
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "`": r"\textasciigrave{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "∞": r"$\infty$",
        "β": r"$\beta$",
        "λ": r"$\lambda$",
        "ρ": r"$\rho$",  # noqa: RUF001
        "Ỹ": r"\~{Y}",
    }
)
LATEX_MARKS = {
    "": "{}",
    "del": "({}) ",
    "ins": r"\textbf{{\textit{{{}}}}}",
    "strong": r"\textbf{{{}}}",
}
CSV_MARKS = {"del": "[-{}-]", "ins": "[+{}+]"}
MOST_ROWS_ON_A_PAGE = 35


def spans(cell: Cell) -> list[Span]:
    return [Span(cell)] if isinstance(cell, str) else cell


def as_markdown(table: Table) -> str:
    def shown(text: str, mark: str = "") -> str:
        text = re.sub(r"[\\`*_\[\]<>|$&~#!@]|:(?=/)|(?<=www)\.", r"\\\g<0>", text)
        return f"<{mark}>{text}</{mark}>" if mark else text

    return f"{shown(_one_line(table.caption))}\n\n{text_table(_cells(table, shown))}\n"


def as_latex(table: Table) -> str:
    def shown(text: str, mark: str = "") -> str:
        return LATEX_MARKS[mark].format(re.sub(r"-(?=-)", "-{}", text.translate(LATEX)))

    columns = ["l" if place < table.labels else "r" for place in range(len(table.header))]
    if table.prose:
        columns[-1] = r"p{0.6\linewidth}"
    layout, caption = "".join(columns), rf"\caption{{{shown(_one_line(table.caption))}}}"
    header, *rows = (" & ".join(row) + r" \\" for row in _cells(table, shown))
    if table.prose or len(rows) > MOST_ROWS_ON_A_PAGE:
        start = [rf"{{\scriptsize\begin{{longtable}}{{{layout}}}", caption + r" \\"]
        header, end = header + r" \midrule\endhead", [r"\end{longtable}}"]
    else:
        start = [r"\begin{table}\centering", caption, r"\begin{adjustbox}{max width=\linewidth}"]
        start.append(rf"\begin{{tabular}}{{{layout}}}")
        header, end = header + r" \midrule", [r"\end{tabular}", r"\end{adjustbox}", r"\end{table}"]
    needs = r"% \usepackage{adjustbox,booktabs,longtable}"
    return "\n".join([needs, *start, r"\toprule", header, *rows, r"\bottomrule", *end]) + "\n"


def as_csv(table: Table) -> str:
    """A spreadsheet would run a cell that starts like a formula, so it gets an apostrophe."""
    rows = _cells(table, lambda text, mark: CSV_MARKS.get(mark, "{}").format(text))
    csv.writer(out := StringIO(), quoting=csv.QUOTE_ALL, lineterminator="\n").writerows(
        [re.sub(r"^(?=\s*[=+\-@])", "'", cell) for cell in row] for row in rows
    )
    return "\ufeff" + out.getvalue()  # Excel needs the mark to read UTF-8.


def _cells(table: Table, shown: Callable[[str, str], str]) -> list[list[str]]:
    header: list[Cell] = [*table.header]
    return [
        ["".join(shown(_one_line(text), mark) for text, mark in spans(cell)) for cell in row]
        for row in (header, *table.rows)
    ]


def _one_line(text: str) -> str:
    return re.sub(r"[\s\x00-\x1f\x7f-\x9f]+", " ", text)
