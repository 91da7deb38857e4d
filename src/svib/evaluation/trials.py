"""Fine-tuned backbones as the trials of a comparison.

The heads on one backbone share its luck, so their seeds say nothing of how much that varies.
"""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from types import MappingProxyType
from typing import Any, NamedTuple

import pandas as pd

from svib.core.errors import UserError
from svib.core.records import KEPT
from svib.evaluation.measures import Margin, Measure
from svib.evaluation.revisions import Records
from svib.evaluation.selection import under_test


class Run(NamedTuple):
    """One revision's `heads.csv` of a task, the sections of its params that made it, and its
    reported measures."""

    name: str
    heads: pd.DataFrame
    backbone: dict[str, Any]
    data: dict[str, Any]
    measures: list[Measure]
    # Those of its findings, by column, and its records, which are read on demand.
    margins: Mapping[str, Margin] = MappingProxyType({})
    records: Callable[[], Records] = Records

    @property
    def tuning(self) -> dict[str, Any] | None:
        return self.backbone.get("finetune")

    @property
    def seed(self) -> int:
        return int((self.tuning or {}).get("seed", 0))

    @property
    def held_out(self) -> str:
        names = self.data.get("held_out") or []
        return "+".join(sorted(map(str, names if isinstance(names, list) else [names])))

    @property
    def recipe(self) -> tuple[dict[str, Any], ...]:
        """What the runs of one side have in common."""
        tuning = {} if self.tuning is None else self.tuning | {"seed": None}
        return self.backbone | {"finetune": tuning}, self.data | {"held_out": None}


def distinct(runs: Sequence[Run]) -> list[Run]:
    """A task that a sweep left alone is one run, however many experiments hold it."""
    kept: list[Run] = []
    for run in runs:
        alike = (old for old in kept if (old.backbone, old.data) == (run.backbone, run.data))
        if not any(old.heads.equals(run.heads) for old in alike):
            kept.append(run)
    return kept


def other_caps(runs: Sequence[Run]) -> list[str]:
    """The mean distances that the runs did not all search in one norm, up to one cap."""
    threats: dict[str, set[Any]] = {}
    for measure in (m for run in runs for m in run.measures if m.is_mean_distance):
        threats.setdefault(measure.column, set()).add(measure.threat)
    return [column for column, found in threats.items() if len(found) > 1]


def needs_trials(a: Sequence[Run], b: Sequence[Run]) -> bool:
    """Whether the two sides differ by more than the heads on one backbone."""
    if len(a) > 1 or len(b) > 1:
        return True
    tuned = a[0].tuning is not None or b[0].tuning is not None
    # That precision is the features', and leaves the weights as they are.
    first, second = ((run.backbone | {"precision": None}, run.data) for run in (*a, *b))
    return tuned and first != second


def trials(runs: Sequence[Run]) -> pd.DataFrame:
    """In the form of `heads.csv`, with a row for each objective and fine-tuning seed: the mean over
    the selected heads, and then over the held-out domains."""
    _check(runs)
    # A measure or an objective that some runs lack would be a mean over other domains.
    shared = [m for m in runs[0].measures if all(m.column in run.heads for run in runs)]
    measures, counts = [m.column for m in shared], list({m.count_column: m for m in shared})
    measures += [KEPT] * all(KEPT in run.heads for run in runs)
    means = pd.concat(
        under_test(run.heads)
        .groupby("objective", sort=False)[measures + counts]
        .mean()
        .assign(seed=run.seed)
        for run in runs
    )
    groups = means.groupby(["objective", "seed"], sort=False)
    whole = groups[measures].count() == len({run.held_out for run in runs})
    table = groups[measures].mean().where(whole).join(groups[counts].sum()).reset_index()
    return table.assign(setting=table["objective"], selected=True)


def _check(runs: Sequence[Run]) -> None:
    first, cure = runs[0], "name runs that differ only in finetune.seed and data.held_out"
    for run in runs[1:]:
        if run.tuning is None or run.recipe != first.recipe:
            raise UserError(f"{first.name} and {run.name} are no trials of one method; {cure}")
    made = Counter((run.seed, run.held_out) for run in runs)
    for seed in sorted({run.seed for run in runs}):
        for held_out in sorted({run.held_out for run in runs}):
            if (count := made[seed, held_out]) != 1:
                without = f" and {held_out} held out" if held_out else ""
                raise UserError(
                    f"{count} of {', '.join(run.name for run in runs)} have the fine-tuning seed "
                    f"{seed}{without}; name one run of each"
                )
