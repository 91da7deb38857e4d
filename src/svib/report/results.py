"""The tables of `compare`, read back."""

import json
from pathlib import Path
from typing import Any

from svib.core.formats import read_csv
from svib.core.records import KEPT
from svib.evaluation.measures import BALANCED, CLEAN, Measure, from_rows, headline
from svib.evaluation.selection import in_common
from svib.objectives.looks import looks


class Results:
    def __init__(self, task: str, folder: Path) -> None:
        self.task = task
        self.heads, self.comparisons, self.curves, self.training = (
            read_csv(folder / f"{name}.csv")
            for name in ("heads", "comparisons", "curves", "plots/training")
        )
        rows, self.findings, self.verdict, self.checks = (
            json.loads((folder / f"{name}.json").read_bytes())
            for name in ("measures", "findings", "verdict", "checks")
        )
        self.trained = self.heads[~self.heads["failed"]]
        self.looks = looks(self.heads)
        self.kept = float(self.heads[KEPT].max()) if KEPT in self.heads else None
        # If the classes are equal, balanced accuracy says nothing new.
        self.is_unequal = BALANCED.guessing_column in self.heads
        reported = (measure for measure in from_rows(rows) if measure.is_reported)
        self.measures = [measure for measure in reported if self.is_unequal or measure != BALANCED]
        self.selected = in_common(self.heads, [measure.column for measure in self.measures])
        self.by_column = {measure.column: measure for measure in from_rows(rows)}
        self.distances = {measure.column for measure in self.measures if measure.is_mean_distance}
        self.clean = [measure for measure in CLEAN if measure in self.measures]
        self.attacked = headline(self.measures)
        self.headline = [*self.clean, *[BALANCED] * self.is_unequal, *self.attacked]

    def findings_on(self, measure: Measure) -> list[dict[str, Any]]:
        return [finding for finding in self.findings if finding["measure"] == measure.column]

    @property
    def rival(self) -> str:
        """The objective that most pairs are compared with."""
        rivals = [str(finding["b"]) for finding in self.findings]
        return max(rivals, key=rivals.count)

    @property
    def main(self) -> list[Measure]:
        """What the answer is about. Without a distance, the strongest attack stands in for it."""
        main = list(dict.fromkeys(self.by_column[f["measure"]] for f in self.findings if f["main"]))
        attacked = [measure for measure in self.attacked if self.findings_on(measure)]
        return main if len(main) > 1 else [*attacked[:1], *main]

    def of_all(self, measures: list[Measure]) -> list[Measure]:
        """Those that every setting has."""
        return [m for m in measures if self.trained.groupby("setting")[m.column].count().all()]
