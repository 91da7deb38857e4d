"""Testing the selected settings on seeds that had no part in selecting them.

The looks are fixed beforehand. At each, the objectives whose main findings are open get more
seeds, and each seed brings its own examples to the search for the nearest mistake.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import pandas as pd

from svib.attacks.distance.survey import Survey
from svib.core.formats import read_manifest, write_manifest, write_records
from svib.core.records import load_groups
from svib.evaluation.findings import Study, still_open
from svib.evaluation.measures import ACCURACY
from svib.objectives.base import HeadSpec
from svib.objectives.index import index_of, index_rows
from svib.pipeline.stage import Job
from svib.pipeline.stages.head_records import predictions_of
from svib.pipeline.stages.trained_heads import train


def heads_at(job: Job, settings: Sequence[str], look: int) -> list[HeadSpec]:
    """Those of `settings` that join at `look`, which counts from 1."""
    comparisons, grid = job.task.comparisons, job.task.grid
    ends = [0, *comparisons.looks]
    seeds = comparisons.fresh_seeds(grid.seeds)[ends[look - 1] : ends[look]]
    specs = {head.setting: head for head in grid.heads()}
    return [replace(specs[setting], seed=seed) for setting in settings for seed in seeds]


def rows_at(
    heads: Sequence[HeadSpec], look: int, failed: Sequence[str] = ()
) -> list[dict[str, Any]]:
    return [row | {"look": look} for row in index_rows(heads, failed)]


@dataclass
class FreshSeeds:
    """`settings` has the selected one of each objective. `predictions` and `records` start with
    those that selected them."""

    job: Job
    settings: dict[str, str]
    predictions: pd.DataFrame
    records: list[pd.DataFrame]
    _rows: list[dict[str, Any]] = field(default_factory=list)
    _predicted: list[pd.DataFrame] = field(default_factory=list)

    def grow(self, survey: Survey | None) -> list[pd.DataFrame]:
        """Writes the heads and their predictions, and gives the records of `survey`."""
        job, comparisons = self.job, self.job.task.comparisons
        pairs = comparisons.pairs_of(job.task.grid.objectives)
        wanted, searched = set(self.settings), dict.fromkeys(self.settings, 1)
        for look, seeds in enumerate(comparisons.looks, 1):
            self._train(wanted, look)
            heads = self.index[~self.index["failed"]]
            heads = heads[heads["look"] <= heads["objective"].map(searched)]
            found = list(survey.on_test(heads, pairs)) if survey and len(heads) else []
            study = self._study(found)
            findings = study.findings(study.main)
            decided = sum(finding["outcome"] != "undecided" for finding in findings)
            print(
                f"{job.name}: {decided} of {len(findings)} main findings decided at {seeds} seeds"
            )
            distances = {
                name for measure in study.main[:-1] for name in still_open(findings, measure)
            }
            if not (wanted := distances | set(still_open(findings, ACCURACY))):
                break
            searched |= dict.fromkeys(distances, look + 1)
        write_manifest(job.paths.fresh, heads=self._rows)
        if self._predicted:
            write_records(job.paths.fresh_predictions, self._predicted)
        return found

    @property
    def index(self) -> pd.DataFrame:
        return index_of(self._rows)

    def _train(self, objectives: set[str], last: int) -> None:
        """Also the looks that an objective sat out, while its findings seemed decided."""
        settings = [setting for name, setting in self.settings.items() if name in objectives]
        for look in range(1, last + 1):
            known = {row["head"] for row in self._rows}
            if heads := [h for h in heads_at(self.job, settings, look) if h.name not in known]:
                failed = train(self.job, heads, self.job.paths.fresh)
                self._rows += rows_at(heads, look, failed)
                noisy = {h.name: h.marginal is not None for h in heads if h.name not in failed}
                self._predicted += predictions_of(self.job, noisy)

    def _study(self, found: list[pd.DataFrame]) -> Study:
        task, paths, records = self.job.task, self.job.paths, [*self.records, *found]
        return Study.of(
            index_of([*read_manifest(paths.heads)["heads"], *self._rows]),
            pd.concat([self.predictions, *self._predicted], ignore_index=True),
            pd.concat(records, ignore_index=True) if records else None,
            task.select.attack(task.attacks),
            task.comparisons,
            load_groups(paths.splits),
        )
