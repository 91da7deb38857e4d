"""The tables of `compare`, read back."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import pandas as pd

from svib.analysis.measures import BALANCED, CLEAN, SHIFTED_ACCURACY, guessing_column
from svib.analysis.revisions import measures_of
from svib.formats import read_csv
from svib.heads.index import knobs_of
from svib.records import KEPT


@dataclass(frozen=True, eq=False)
class Results:
    """`headline` are the measures of `metrics.json` in the training domains."""

    task: str
    heads: pd.DataFrame
    comparisons: pd.DataFrame
    curves: pd.DataFrame
    training: pd.DataFrame
    headline: list[str]
    verdict: dict[str, Any]
    checks: list[dict[str, Any]]

    @classmethod
    def load(cls, task: str, folder: Path) -> Self:
        heads, comparisons, curves, training = (
            read_csv(folder / f"{name}.csv")
            for name in ("heads", "comparisons", "curves", "plots/training")
        )
        metrics, verdict, checks = (
            json.loads((folder / f"{name}.json").read_bytes())
            for name in ("metrics", "verdict", "checks")
        )
        others = (*knobs_of(heads), SHIFTED_ACCURACY, BALANCED, KEPT)
        headline = [name for name in next(iter(metrics.values())) if name not in others]
        return cls(task, heads, comparisons, curves, training, headline, verdict, checks)

    @property
    def clean(self) -> list[str]:
        return [name for name in CLEAN if name in self.heads]

    @property
    def reported(self) -> list[str]:
        return [*self.clean, *[BALANCED] * self.is_unequal, *self.headline[1:]]

    @property
    def is_unequal(self) -> bool:
        """Whether the classes are. If not, balanced accuracy says nothing new."""
        return guessing_column(BALANCED) in self.heads

    @property
    def kept(self) -> float | None:
        return float(self.heads[KEPT].max()) if KEPT in self.heads else None

    @property
    def sound(self) -> pd.DataFrame:
        return self.heads[~self.heads["failed"]]

    @property
    def selected(self) -> pd.DataFrame:
        return self.heads[self.heads["selected"]]

    @property
    def measures(self) -> list[str]:
        return [name for name in measures_of(self.heads) if self.is_unequal or name != BALANCED]

    def of_all(self, measures: list[str]) -> list[str]:
        """Those that every setting has."""
        return [m for m in measures if self.sound.groupby("setting")[m].count().all()]
