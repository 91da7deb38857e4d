"""A task's results as DataFrames. It needs no torch."""

import json
from functools import cached_property
from pathlib import Path

import pandas as pd

from svib.core.formats import existing, read_csv, read_manifest, read_records
from svib.core.paths import Layout, layout_of
from svib.core.records import load_attacks, load_predictions


class Results:
    """Each table is read when it is first asked for. `docs/outputs.md` lists the columns."""

    def __init__(self, paths: Layout) -> None:
        self._paths = paths
        self.heads = read_csv(paths.reports / "heads.csv")
        """A row for each head."""

    @cached_property
    def findings(self) -> pd.DataFrame:
        """A row for each pair of objectives and measure."""
        return pd.DataFrame(
            json.loads(existing(self._paths.reports / "findings.json").read_bytes())
        )

    @cached_property
    def comparisons(self) -> pd.DataFrame:
        """A row for each test between two objectives."""
        return read_csv(self._paths.reports / "comparisons.csv")

    @cached_property
    def curves(self) -> pd.DataFrame:
        """Robustness against the attack's budget."""
        return read_csv(self._paths.reports / "curves.csv")

    @cached_property
    def checks(self) -> pd.DataFrame:
        """A row for each masking check and objective."""
        rows = json.loads(existing(self._paths.reports / "checks.json").read_bytes())
        return pd.DataFrame(rows, columns=["check", "objective", "passed", "detail"])

    @cached_property
    def predictions(self) -> pd.DataFrame:
        """A row for each head and clean example."""
        return load_predictions(self._paths)

    @cached_property
    def attacks(self) -> pd.DataFrame:
        """A row for each attack, head and example."""
        return load_attacks(self._paths.attacks)

    @cached_property
    def training(self) -> pd.DataFrame:
        """A row for each head and epoch."""
        return read_records(self._paths.training)

    @cached_property
    def classes(self) -> list[str]:
        """The names that labels and logits count through."""
        return list(read_manifest(self._paths.splits)["classes"])


def load_results(task: str, *, root: str | Path = ".") -> Results:
    """Of the last run of `task` in the project at `root`."""
    return Results(layout_of(task, root))
