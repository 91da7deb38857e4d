"""Each example's label, split, group and domain, whatever form the data has."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import pandas as pd

from svib.core.errors import UserError
from svib.data.config import DataConfig
from svib.data.corpus import Skipped
from svib.data.readers.columns import given_column
from svib.data.readers.labels import (
    SPLIT_WORDS,
    folded,
    listed,
    numbered,
    spelled,
    split_named,
    unlisted,
)
from svib.data.readers.tables import Table

UNLABELLED = "a split without labels"
EXACT = "add --exact-labels or data.exact_labels if each cell is one class"
# They count as `split` does, if they hold nothing but its usual values.
SPLIT_COLUMNS = ("set", "subset", "partition", "data set", "dataset")
# Among words, these mean that an example has no label.
PLACEHOLDERS = {"-", "?", "-1"}


@dataclass
class LabelReader:
    """Collects the labelled rows of one table after another, the training one first.

    `names` are those of the first table that gives its numbers any. `read` has the headers that
    were used.
    """

    config: DataConfig
    names: Mapping[str, str] = field(default_factory=dict)
    declared: list[list[str]] = field(default_factory=list)
    read: set[str] = field(default_factory=set)
    skipped: list[Skipped] = field(default_factory=list)

    def of(self, table: Table, label: str | None) -> pd.DataFrame:
        """With the table's index. `split` is missing where the table does not say."""
        rows = pd.DataFrame({"split": self.splits(table)})
        rows["label"] = table.column(label) if label else pd.Series(pd.NA, rows.index, "string")
        is_void = _each(rows["label"], spelled).fillna("-1") == "-1"
        is_void = is_void.groupby(rows["split"].fillna("train")).transform("all")
        if (unlabelled := is_void & rows["split"].isin(["val", "test"])).any():
            names = [table.name] if unlabelled.all() else rows["split"][unlabelled].unique()
            self.skipped += [Skipped(name, UNLABELLED) for name in names]
        if (rows := rows[~unlabelled]).empty or label is None:
            return rows[:0]
        self.read.add(label)
        rows = self._without_skipped(table, rows)
        rows = self._without_skipped(table, rows.assign(label=self._named(table, label, rows)))
        cure = "mend or remove it, or leave such rows out with --skip-label ''"
        table.refuse(rows["label"].isna(), f"should have one {label}", cure)
        further = {"domain": "domain" if self.config.held_out and "domain" in table.headers else ""}
        further["group"] = (
            given_column(table, self.config.group, "group") if self.config.group else ""
        )
        for role, header in further.items():
            if header:
                rows[role] = table.column(header).str.strip()
                table.refuse(rows[role].isna(), f"should have one {header}")
                self.read.add(header)
        return rows

    def splits(self, table: Table) -> pd.Series:
        """A column wins over the table's name, but cannot train on a table of test examples."""
        for header in (name for name in ("split", *SPLIT_COLUMNS) if name in table.headers):
            cells = table.column(header)
            if header in table.classes:
                cells = cells.map(numbered(table.classes[header]))
            if header != "split" and not cells.str.strip().str.lower().isin(SPLIT_WORDS).all():
                continue
            splits = _each(cells, split_named)
            if table.split and splits.isna().all():
                continue
            if (wrong := splits.isna() & (cells.notna() | (not table.split))).any():
                found = f"has the split {cells.fillna('')[wrong.idxmax()]!r}"
                table.refuse(wrong, found, "use train, val or test, or rename the column")
            if table.split == "test":
                found = "has the split train, in a table named test"
                table.refuse(splits == "train", found, "rename the table or the column")
            self.read.add(header)
            return splits.fillna(table.split or "train")
        return pd.Series(table.split, table.cells.index, "string")

    def _without_skipped(self, table: Table, rows: pd.DataFrame) -> pd.DataFrame:
        if not self.config.skip_label:
            return rows
        gone = _each(rows["label"].fillna(""), folded).isin(map(folded, self.config.skip_label))
        self.skipped += [
            Skipped(f"{table.name}: {row}", "--skip-label asks") for row in rows.index[gone]
        ]
        return rows[~gone]

    def _named(self, table: Table, label: str, rows: pd.DataFrame) -> pd.Series:
        """A class is its name, since each table may number the classes in its own way."""
        cells = rows["label"]
        numbers = _each(cells, spelled)
        if names := self._names_in(table, label, numbers):
            self.names = self.names or names
            self.declared += [list(names.values())] * (label in table.classes)
        elif numbers.dropna().isin(self.names).all() and not cells.isin(self.names.values()).all():
            names = self.names
        if not names:
            return cells if self.config.exact_labels else _single(table, cells)
        if (wrong := numbers.notna() & ~numbers.isin(names)).any():
            value = numbers[wrong.idxmax()]
            known = f"{len(names)} classes from {next(iter(names))} on"
            found = f"has the {label} {value}, which is none of the {known}"
            table.refuse(wrong, found, f"mend it, or leave such rows out with --skip-label={value}")
        return numbers.map(names).astype("string")

    def _names_in(self, table: Table, label: str, numbers: pd.Series) -> Mapping[str, str]:
        if label in table.classes:
            return numbered(table.classes[label])
        if self.config.label or not numbers.dropna().str.fullmatch(r"-?\d+").all():
            return {}
        stem = label.removesuffix("_id")
        for header in (f"{stem}_text", f"{stem}_name", "label_text", "label_name", "class_name"):
            if header in table.headers and header != label:
                names = table.column(header)[numbers.index]
                pairs = pd.DataFrame({0: numbers, 1: names}).drop_duplicates()
                if pairs.notna().all(axis=None) and pairs[0].is_unique and pairs[1].is_unique:
                    self.read.add(header)
                    return dict(sorted(pairs.to_numpy().tolist(), key=lambda pair: int(pair[0])))
        return {}


def _single(table: Table, cells: pd.Series) -> pd.Series:
    """Stops unless each cell is one label."""
    distinct = list(cells.dropna().unique())
    # With a class for nearly every row, the column is the wrong one, as a later message says.
    is_prose = len(distinct) > max(1000, len(cells) // 2)
    if not is_prose and (several := listed(distinct)):
        raise UserError(
            f"{table.place}: row {(cells == several).idxmax()} has the list of labels "
            f"{several[:60]!r}, and multi-label data is not supported; give each example one "
            f"label, or {EXACT}"
        )
    odd = [label for label in distinct if not any(map(str.isalpha, label))]
    if len(odd) == 1 < len(distinct) - 1 and (value := spelled(odd[0])) in PLACEHOLDERS:
        found = f"has the label {value!r}, which may mean none"
        table.refuse(
            cells == odd[0], found, f"leave such rows out with --skip-label={value}, or {EXACT}"
        )
    return _each(cells, unlisted)


def _each(cells: pd.Series, change: object) -> pd.Series:
    """Once for each distinct value."""
    distinct = pd.Series(cells.dropna().unique())
    return cells.map(dict(zip(distinct, distinct.map(change), strict=True))).astype("string")
