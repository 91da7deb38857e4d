"""`svib inspect`, whose reading of the data `svib init` shares."""

import json as jsonlib
import sys
from collections import Counter
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import numpy as np

from svib.core.errors import UserError
from svib.core.section import BadKey, validated
from svib.core.text import text_table
from svib.data.config import HUB, DataConfig
from svib.data.duplicates import find_duplicates
from svib.data.locations import check_name
from svib.data.notes import notes
from svib.data.readers import forms
from svib.data.sources import SOURCES, check_source
from svib.data.splits import split

MOST_LISTED = 30


class Reading:
    """`options` are keys of a task's `data`, and None where they were not given."""

    def __init__(self, path: str, options: dict[str, Any]) -> None:
        if not path.strip():
            raise UserError(f"the path of the data is empty; {forms.FORMS}")
        # Absolute, since a queued experiment runs in a copy of the project.
        path = path if path.startswith(HUB) else str(Path(path).expanduser().resolve())
        check_name(path)
        given = {"source": "", "path": path} | {k: v for k, v in options.items() if v is not None}
        config = validated(DataConfig, given)
        if not config.source and config.held_out and forms.holds_images(path, config.encoding):
            config = config.model_copy(update={"source": "domain_folders"})
        self.corpus = SOURCES[config.source].read(config) if config.source else forms.read(config)
        source = config.source or forms.NAMES[self.corpus.pool.inputs]
        self.config = config.model_copy(update={"source": source})
        try:
            check_source(self.config)
        except BadKey as fault:
            raise UserError(f"{fault.key}: {fault}") from None
        self.splits, _ = split(self.corpus, self.config, "data")
        self.copies = find_duplicates(self.corpus)

    def summary(self) -> dict[str, Any]:
        """It does not depend on how a file was saved."""
        corpus = self.corpus
        labels = np.concatenate([part.labels for part in corpus.parts.values()])
        domains = [] if corpus.domains is None else list(corpus.domains)
        return {
            "source": self.config.source,
            "columns": corpus.columns,
            "examples": len(labels),
            "classes": self._by_class(labels),
            "splits": {name: len(part) for name, part in self.splits.items()},
            "split_classes": {name: self._by_class(p.labels) for name, p in self.splits.items()},
            "own_splits": [name for name in corpus.parts if name != "pool"],
            "domains": dict(sorted(Counter(domains).items())),
            "groups": self._groups(),
            "duplicates": len(self.copies.repeated),
            "conflicting": len(self.copies.conflicting),
            "in_train_and_test": len(self.copies.leaked),
            "copies": self.copies._asdict(),
            "skipped": [entry._asdict() for entry in corpus.skipped],
        }

    def describe(self) -> str:
        found = self.summary()
        read_as = ", ".join(
            f"{role.replace('text_pair', 'its pair')} from {'column ' * name.isdecimal()}{name!r}"
            for role, name in found["columns"].items()
        )
        lines = [
            f"{found['examples']:,} examples of {len(found['classes']):,} classes, as the source "
            f"{found['source']}" + (f", with {read_as}." if read_as else "."),
            "",
            text_table(_rows({"all": found["classes"], **found["split_classes"]})),
            "",
        ]
        if official := found["own_splits"]:
            names = " and ".join(official)
            lines.append(f"The data comes with its {names} split{'s' * (len(official) > 1)}.")
        if found["domains"]:
            lines.append(
                f"Domains: {', '.join(f'{n!r} {c}' for n, c in found['domains'].items())}."
            )
        if found["groups"]:
            counts = ", ".join(f"{count:,} in {name}" for name, count in found["groups"].items())
            lines.append(f"Groups, each within one split: {counts}.")
        lines += notes(self.corpus, self.copies) or ["No duplicates, and nothing skipped."]
        return "\n".join([*lines, *self.corpus.remarks])

    def _groups(self) -> dict[str, int]:
        if (groups := self.corpus.groups) is None:
            return {}
        return {name: len(np.unique(groups[part.ids])) for name, part in self.splits.items()}

    def _by_class(self, labels: Any) -> dict[str, int]:
        counts = np.bincount(labels, minlength=len(self.corpus.classes))
        return dict(zip(self.corpus.classes, counts.tolist(), strict=True))


def _rows(columns: dict[str, dict[str, int]]) -> list[list[str]]:
    names = list(columns["all"])
    rows = [
        [repr(name)[1:-1], *(f"{counts[name]:,}" for counts in columns.values())]
        for name in names[:MOST_LISTED]
    ]
    if len(names) > MOST_LISTED:
        rows.append([f"{len(names) - MOST_LISTED:,} more", *[""] * len(columns)])
    totals = ["in all", *(f"{sum(counts.values()):,}" for counts in columns.values())]
    return [["class", *columns], *rows, totals]


def run(path: str, json: bool, **options: Any) -> None:
    with redirect_stdout(sys.stderr):
        reading = Reading(path, options)
        for remark in reading.corpus.remarks if json else ():
            print(remark)
    print(jsonlib.dumps(reading.summary(), indent=1) if json else reading.describe())
