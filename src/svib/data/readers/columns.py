"""Which columns of a table hold the texts and the labels."""

from collections.abc import Collection
from dataclasses import replace

import pandas as pd
import regex

from svib.core.errors import UserError
from svib.data.config import DataConfig
from svib.data.corpus import Skipped
from svib.data.notes import some
from svib.data.readers.tables import Columns, Table, lacking, plain

# Of each, the second list counts only if no header is in the first.
TEXTS = (
    (
        *("text", "review", "sentence", "content", "comment", "message", "tweet", "body"),
        *("document", "sms", "utterance", "question", "headline", "review_text", "comment_text"),
    ),
    ("phrase", "review_body", "tweet_text", "question_text", "abstract", "description"),
)
LABELS = (
    ("label", "labels", "sentiment", "class", "category", "target", "topic", "intent"),
    (
        *("gold_label", "is_duplicate", "class index", "class_id", "classid", "class_name"),
        *("label_name", "label_text", "polarity", "emotion", "breed", "species", "diagnosis"),
        *("dx", "quality", "answer"),
    ),
)
# These often describe an example without being its label.
VAGUE = ("category", "topic", "intent", *LABELS[1])
PAIRS = (
    *(("premise", "hypothesis"), ("claim", "evidence"), ("title", "description")),
    *(("question", second) for second in ("passage", "sentence", "context")),
    *(
        (f"{name}{gap}1", f"{name}{gap}2")
        for name in ("sentence", "question", "text")
        for gap in ("", "_")
    ),
    *((f"{name}_a", f"{name}_b") for name in ("sentence", "text")),
    *(("text", "text_pair"), ("#1 string", "#2 string"), ("query", "passage")),
)
GROUPS = regex.compile(r"(group|patient|subject|author|speaker|user|lesion)([ _]?id)?")
# Two words, or a stretch of a script without spaces.
PROSE = regex.compile(r"[\p{L}\p{M}]\S*\s+\S*[\p{L}\d]|\d\s+\p{L}|[\p{lb=ID}\p{lb=SA}\p{lb=CJ}]{4}")
FLAGS = ("0", "1", "0.0", "1.0")
ROWS_TRIED = 1000


def wanted_columns(config: DataConfig) -> Columns:
    """What a header may say. A number could be a label, so it does not count."""
    texts, label = (
        [name for name in map(plain, given) if not name.isdecimal()]
        for given in (config.text or (), filter(None, [config.label]))
    )
    return {
        "text": [*texts, *sum(TEXTS, ()), *sum(PAIRS, ())],
        "label": [*label, *sum(LABELS, ())],
    }


def text_columns(config: DataConfig, table: Table) -> list[str]:
    """One, or the two of a pair."""
    if config.text:
        return [given_column(table, name, "text") for name in config.text]
    if not table.has_header:
        prose = [header for header in table.headers if is_prose(table, header, 0.5)]
        if len(prose) != 1 or not is_prose(table, prose[0], rows=1):
            raise _by_number(table)
        return prose
    pairs = [pair for pair in PAIRS if set(pair) <= set(table.headers)]
    if pairs := [pair for pair in pairs if "text" in pair or "text" not in table.headers]:
        return list(pairs[0])
    return [_one(table, "text", _fitting(table, TEXTS))]


def has_texts(table: Table, like: Collection[str]) -> bool:
    return bool(set(like) <= set(table.headers) or _fitting(table, TEXTS))


def label_column(config: DataConfig, table: Table, taken: Collection[str] = ()) -> str:
    """`taken` are the columns that hold something else."""
    if config.label:
        return given_column(table, config.label, "label")
    if not table.has_header:
        others = [h for h in table.headers if h not in taken and table.column(h).notna().any()]
        if len(others) != 1:
            raise _by_number(table)
        return others[0]
    return _one(table, "label", usual_labels(table, taken))


def usual_labels(table: Table, taken: Collection[str] = ()) -> list[str]:
    """A label's name wins over a label's type, and a vague name ties with it."""
    named = [header for header in _fitting(table, LABELS) if header not in taken]
    typed = [header for header in table.classes if header not in ("split", "domain", *taken)]
    if both := [header for header in named if header in typed]:
        named = [header for header in named if header in both or header not in VAGUE]
    return named + typed if not both and set(named) <= set(VAGUE) else named


def with_one_hot(config: DataConfig, table: Table, taken: Collection[str] = ()) -> Table:
    """Where no column has the labels and several have only 0 and 1, those as one column `label`.
    Not if another column may be the label."""
    if config.label or not table.has_header or usual_labels(table, taken):
        return table
    cells = {h: table.column(h) for h in table.headers if h not in (*taken, config.group)}
    flags = pd.DataFrame({h: column for h, column in cells.items() if column.isin(FLAGS).all()})
    rest = cells.keys() - {*flags, "split", "domain"}
    if flags.shape[1] < 2 or any(may_be_label(cells[header]) for header in rest):
        return table
    is_set = flags.isin(FLAGS[1::2])
    problem = f"has no one 1 among {some(list(flags))}, and multi-label data is not supported"
    table.refuse(is_set.sum(axis=1) != 1, problem, "name one of them in --label or data.label")
    others = table.cells.drop(columns=list(flags))
    remarks = (*table.remarks, f"The label is the column that has a 1: {some(list(flags))}.")
    return replace(table, cells=others.assign(label=is_set.idxmax(axis=1)), remarks=remarks)


def may_be_label(cells: pd.Series) -> bool:
    """By its few values. A class needs three examples."""
    return bool(1 < cells.nunique() <= len(cells) // 3)


def given_column(table: Table, given: str, role: str) -> str:
    if table.is_guessed and plain(given) not in table.headers and table.header(given):
        first = some(table.headers)
        raise UserError(f"{table.place} starts with {first}; add --header or --no-header")
    if header := table.header(given):
        return header
    if not table.has_header:
        raise _by_number(table)
    raise UserError(f"{lacking(table, plain(given))}; name one of them in --{role} or data.{role}")


def is_prose(table: Table, header: str, share: float = 0, rows: int = ROWS_TRIED) -> bool:
    """Whether more than `share` of the column's first cells are."""
    found = [bool(PROSE.search(cell[:500])) for cell in table.column(header, rows).fillna("")]
    return sum(found) > share * len(found)


def unread(table: Table, read: Collection[str]) -> tuple[list[Skipped], list[str]]:
    """The further columns of text, and remarks on the others."""
    others = [h for h in table.headers if h not in read and table.column(h).notna().any()]
    prose = [header for header in others if is_prose(table, header)]
    remarks = [
        f"If the column {header!r} names groups, --group keeps each within one split."
        for header in filter(GROUPS.fullmatch, others)
    ]
    if rest := [header for header in others if header not in prose]:
        listed = ", ".join(map(repr, rest[:20])) + ", ..." * (len(rest) > 20)
        remarks.insert(0, f"Columns that are not read: {listed}.")
    reason = "a further column of text (name two in --text to read a pair)"
    return [Skipped(header, reason) for header in prose], remarks


def _fitting(table: Table, tiers: tuple[tuple[str, ...], ...]) -> list[str]:
    found = ([name for name in usual if name in table.headers] for usual in tiers)
    fitting = next(filter(None, found), [])
    return fitting[:1] if tiers[0][0] in fitting else fitting


def _one(table: Table, role: str, fitting: list[str]) -> str:
    if len(fitting) == 1:
        return fitting[0]
    problem = f"{table.place} has both {' and '.join(fitting)}" if fitting else lacking(table, role)
    raise UserError(
        f"{problem}; name the one with the {role}s in --{role} or data.{role}"
        + ", or the two of a pair" * (role == "text")
        + ". If that row is no header, add --no-header and count columns" * table.is_guessed
        + ". For a table of images, give its folder" * (role == "text" and not fitting)
    )


def _by_number(table: Table) -> UserError:
    cells = (f"{header}: {str(cell)[:30]!r}" for header, cell in table.cells.iloc[0, :20].items())
    return UserError(
        f"{table.place} has no header, and starts with {', '.join(cells)}; name its columns by "
        "number, as in --label 1 --text 2, or add --header if that row is one"
    )
