"""Texts in one table, or in a table for each split."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import pandas as pd

from svib.core.errors import UserError
from svib.data.config import DataConfig
from svib.data.corpus import Corpus, Skipped
from svib.data.notes import some
from svib.data.pairs import JOINT
from svib.data.readers.assembly import assembled, checked_texts
from svib.data.readers.columns import (
    has_texts,
    label_column,
    text_columns,
    unread,
    usual_labels,
    wanted_columns,
    with_one_hot,
)
from svib.data.readers.rows import LabelReader
from svib.data.readers.tables import Table, read_tables


def read(config: DataConfig, root: Path, files: dict[Path, str | None]) -> Corpus:
    """`files` gives the split of each table below `root`, or None where its name does not say."""
    wanted, skipped, found = wanted_columns(config), list[Skipped](), dict[Path, list[Table]]()
    for file in sorted(files, key=lambda file: files[file] != "train"):
        tables = read_tables(root / file, wanted, config)
        first = next(iter(found.values()), tables)[0]
        # In a small test table no label may recur, which would pass for a header.
        is_alike = tables[0].cells.shape[1] == first.cells.shape[1] and tables[0].is_guessed
        if is_alike and not first.has_header:
            tables = read_tables(root / file, wanted, config.model_copy(update={"header": False}))
        if len(tables) == 1:
            tables = [replace(tables[0], name=file.as_posix())]
        found[file] = [replace(t, split=t.split or files[file]) for t in _sheets(config, tables)]
        left = {table.name for table in tables} - {table.name for table in found[file]}
        skipped += [Skipped(name, "a further sheet (see --subset)") for name in sorted(left)]
    return of_tables(config, [table for file in files for table in found[file]]).noting(skipped)


def of_tables(config: DataConfig, tables: Sequence[Table]) -> Corpus:
    rows, parts, skipped, remarks = LabelReader(config), {}, list[Skipped](), list[str]()
    tables = [with_one_hot(config, table) for table in tables]
    first, *_ = ordered = training_first(tables)
    texts = text_columns(config, first)
    label = label_column(config, first, texts)
    splits = [table.split for table in tables]
    for table in ordered:
        if table.has_header and not has_texts(table, texts) and splits.count(table.split) > 1:
            skipped.append(Skipped(table.name, "a table without texts"))
            continue
        its_label = label_like(config, table, first, label)
        if (part := rows.of(table, its_label)).empty:
            continue
        is_alike = table.has_header == first.has_header and set(texts) <= set(table.headers)
        its_texts = texts if is_alike else text_columns(config, table)
        if len(its_texts) != len(texts):
            raise UserError(f"only one of {first.place} and {table.name} has pairs; add --text")
        if its_label in its_texts:
            raise UserError(f"{table.place}: {its_label} is both text and label; name two columns")
        left, *right = (_texts(table, header, part.index) for header in its_texts)
        parts[table] = part.assign(text=left + JOINT + right[0] if right else left)
        further, others = unread(table, {*its_texts, *rows.read})
        skipped, remarks = skipped + further, [*remarks, *table.remarks, *others]
    for split in ("train", "val", "test"):
        if len(names := [table.name for table in parts if table.split == split]) > 1:
            remarks.append(f"Read together as {split}: {len(names):,} ({some(names)}).")
    whole = pd.concat(
        [parts[table] for table in tables if table in parts] or [part.assign(text="")]
    )
    corpus = assembled(
        config, whole["text"].to_numpy(object), whole, rows.names.values(), rows.declared
    )
    columns = dict(zip(("text", "text_pair"), texts, strict=False)) | {"label": label}
    return replace(corpus, columns=columns).noting([*rows.skipped, *skipped], remarks)


def training_first(tables: Sequence[Table]) -> list[Table]:
    return sorted(tables, key=lambda table: table.split not in ("train", None))


def label_like(config: DataConfig, table: Table, first: Table, label: str) -> str | None:
    """The column of `table` that is as `label` is in `first`. None if a test table has none."""
    is_alike = table.cells.shape[1] == first.cells.shape[1] and not table.has_header
    if label in table.headers and (first.has_header or is_alike):
        return label
    others = [header for header in usual_labels(table) if header not in first.headers]
    if len(others) == 1 and not config.label:
        return others[0]
    return None if table.split in ("val", "test") else label_column(config, table)


def _texts(table: Table, header: str, rows: pd.Index) -> pd.Series:
    if (raw := table.cells[[header]].iloc[:, 0]).dtype == object:
        is_nested = ~raw[rows].map(pd.api.types.is_scalar).astype(bool)
        table.refuse(is_nested, f"has a list as its {header}", "name a column of strings in --text")
    cells = table.column(header)[rows]
    table.refuse(cells.isna(), f"should have one {header}")
    return pd.Series(checked_texts(cells, rows, f"{table.place}: row "), rows, object)


def _sheets(config: DataConfig, tables: list[Table]) -> list[Table]:
    """Those that are named after splits, or else the one that has the columns."""
    if len(tables) == 1 or any(table.split == "train" for table in tables):
        return [table for table in tables if table.split] or tables
    fitting = []
    for table in tables:
        with suppress(UserError):
            label_column(config, table, text_columns(config, table))
            fitting.append(table)
    if len(fitting) != 1:
        names = some([table.name for table in fitting or tables])
        raise UserError(
            f"{config.path} has the sheets {names}; name one in --subset or data.subset"
        )
    return fitting
