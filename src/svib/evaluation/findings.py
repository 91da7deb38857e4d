"""For each declared pair and measure: better, worse, equivalent or undecided, and by how much."""

import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from svib.core.paths import PRETRAINED
from svib.evaluation.attack_records import by_attack
from svib.evaluation.bootstrap import Bootstrap
from svib.evaluation.config import Comparisons
from svib.evaluation.distances import Distances, Side, audit_shift, side_of
from svib.evaluation.intervals import Estimate
from svib.evaluation.measures import ACCURACY, BALANCED, QUANTITIES, Measure, headline, mean
from svib.evaluation.needs import FRESH_SEEDS, Size, needs
from svib.evaluation.outcomes import (
    UNCONVERGED,
    UNDECIDED,
    UNQUALIFIED,
    Interval,
    Paired,
    Rule,
    interval,
)
from svib.evaluation.scores import Scores, head_table, scores_of
from svib.evaluation.selection import looks_of, selection, under_test
from svib.evaluation.sentences import sentence
from svib.evaluation.significance import holm
from svib.evaluation.withholding import about_search, upheld

type Finding = dict[str, Any]
"""An entry of `findings.json`, which `docs/outputs.md` describes."""

SCOPE = "one training split and one backbone"
NUMBERS = ("difference", "low", "high", "margin", "mean_a", "mean_b", "p")


@dataclass(frozen=True, eq=False)
class Study:
    """`heads` has the columns of `selection`. `masked` are the objectives that failed a masking
    check. `groups` are by example."""

    heads: pd.DataFrame
    measured: dict[str, Scores]
    records: pd.DataFrame | None
    comparisons: Comparisons
    groups: pd.Series | None = None
    masked: Collection[str] = ()
    _bootstraps: dict[str, Bootstrap] = field(default_factory=dict)

    @classmethod
    def of(
        cls,
        index: pd.DataFrame,
        predictions: pd.DataFrame,
        records: pd.DataFrame | None,
        deciding: str | None,
        comparisons: Comparisons,
        groups: pd.Series | None = None,
    ) -> Self:
        """`deciding` is the attack that selects settings, or None for clean accuracy."""
        heads = head_table(index, measured := scores_of(predictions, records))
        chosen = selection(heads, predictions, deciding)
        heads = pd.concat([index, chosen, heads.drop(columns=index.columns)], axis=1)
        return cls(heads, measured, records, comparisons, groups)

    @cached_property
    def pairs(self) -> list[tuple[str, str]]:
        objectives = self.heads["objective"].unique()
        return self.comparisons.pairs_of([name for name in objectives if name != PRETRAINED])

    @cached_property
    def main(self) -> list[Measure]:
        """What the run sizes itself for: the first distance, and clean accuracy."""
        return [*[m for m in self._reported if m.is_mean_distance][:1], ACCURACY]

    @cached_property
    def measures(self) -> list[Measure]:
        """A worst case that rests on the distances has less to say than they do."""
        attacked = [m for m in headline(self._reported) if m.is_mean_distance or not m.is_dealt]
        is_unequal = np.ptp(self.measured[BALANCED.column].weights) > 0
        clean = [m for m in self._reported if not m.threat and (m != BALANCED or is_unequal)]
        declared = [m for m in self._reported if m.column in self.comparisons.margins]
        return list(dict.fromkeys([*self.main, *attacked, *clean, *declared]))

    def findings(self, measures: Sequence[Measure] | None = None) -> list[Finding]:
        found: list[Finding] = []
        for measure in measures or self.measures:
            family = [self._finding(measure, *pair) for pair in self.pairs]
            adjusted = holm([1 if math.isnan(each["p"]) else each["p"] for each in family])
            for each, p_holm in zip(family, adjusted, strict=True):
                found.append(each | {"p_holm": float(p_holm), "text": sentence(each, measure)})
        return found

    @cached_property
    def _reported(self) -> list[Measure]:
        return [scores.measure for scores in self.measured.values() if scores.measure.is_reported]

    @cached_property
    def _is_fresh(self) -> bool:
        return bool(looks_of(self.heads).any())

    def _finding(self, measure: Measure, a: str, b: str) -> Finding:
        scores, heads = self.measured[measure.column], self._heads(measure, a, b)
        margin = self.comparisons.margin(measure)
        assert margin
        finding: Finding = {"a": a, "b": b, "measure": measure.column, "outcome": UNDECIDED}
        finding |= dict.fromkeys(NUMBERS, math.nan)
        about = {
            "unit": measure.unit,
            "higher_is_better": measure.higher_is_better,
            "relative": margin.is_relative,
            "main": measure in self.main,
            "holds_for": SCOPE,
            "withheld": None,
            "needs": None,
            "flattered": [False, False],
        }
        if heads.empty or not {a, b} <= set(self.heads["objective"][self.heads["qualified"]]):
            return finding | about | {"withheld": UNQUALIFIED}
        rule = Rule(measure, margin, self._tries(measure, a, b))
        sides: tuple[Side, ...] = ()
        if QUANTITIES[measure.quantity].statistic is not mean:
            found = self._resampled(scores, heads, rule)
        elif measure.is_mean_distance:
            distances = self._distances[measure]
            cells = distances.cells(heads["a"], heads["b"]), distances.cells(heads["b"], heads["a"])
            sides, rule = tuple(map(side_of, cells)), replace(rule, shift=audit_shift(*cells))
            values = pd.concat(cells)["shared"].unstack()
            paired = self._paired(replace(scores, values=values), heads)
            found = interval(paired, rule)
            about |= about_search(measure, found, sides)
        else:
            found = interval(self._paired(scores, heads), rule)
        is_checked = measure.threat and not measure.is_mean_distance
        masked = [name in self.masked for name in (a, b)] if is_checked else []
        outcome, withheld = upheld(found, sides, masked)
        about["flattered"] = masked or [bool(side.doubt) for side in sides] or [False, False]
        difference = found.estimate.mean
        numbers = difference, *found.ends, found.margin, found.mean_b + difference, found.mean_b
        examples = scores.values.loc[heads["a"]].count().astype(bool).sum()
        if outcome == UNDECIDED:
            about["needs"] = needs(found, withheld, self._size(scores, int(examples)))
        return (
            finding
            | {"outcome": outcome, **dict(zip(NUMBERS, (*numbers, found.p), strict=True))}
            | {"seeds": len(heads), "examples": int(examples), "fresh": self._is_fresh}
            | about
            | {"withheld": withheld}
        )

    def _heads(self, measure: Measure, a: str, b: str) -> pd.DataFrame:
        """By seed, the head of each side."""
        rows = under_test(self.heads, math.inf if self._grows(measure) else 1)
        known = self.measured[measure.column].values.dropna(how="all").index
        rows = rows[rows["head"].isin(known)].set_index("seed")
        left, right = (rows[rows["objective"] == name] for name in (a, b))
        return pd.DataFrame({"a": left["head"], "b": right["head"]}).dropna()

    def _grows(self, measure: Measure) -> bool:
        is_mean = QUANTITIES[measure.quantity].statistic is mean
        return measure in self.main or (is_mean and not measure.threat)

    def _tries(self, measure: Measure, a: str, b: str) -> int:
        """A seed that is lucky on validation data is lucky on test data too. So without fresh ones,
        the intervals of all pairs of settings must hold together."""
        if self._is_fresh:
            return len(self.comparisons.looks) if self._grows(measure) else 1
        return int(self.heads.groupby("objective")["setting"].nunique()[[a, b]].prod())

    def _paired(self, scores: Scores, heads: pd.DataFrame) -> Paired:
        a, b = (scores.values.loc[heads[side]].to_numpy() for side in "ab")
        groups = None if self.groups is None else self.groups[scores.values.columns].to_numpy()
        return Paired(a, b, scores.classes, groups)

    def _resampled(self, scores: Scores, heads: pd.DataFrame, rule: Rule) -> Interval:
        """For a measure that is no mean: a t interval with the paired bootstrap's deviation."""
        if (column := scores.measure.column) not in self._bootstraps:
            names = scores.values.index.intersection(under_test(self.heads, 1)["head"])
            self._bootstraps[column] = Bootstrap(scores, list(names), self.groups)
        a, b = (scores.by_head()[heads[side]].to_numpy() for side in "ab")
        count = scores.values.shape[1]
        count = count if self.groups is None else self.groups[scores.values.columns].nunique()
        with np.errstate(invalid="ignore"):
            spread = float(self._bootstraps[column].differences(heads["a"], heads["b"], True).var())
            by_seed = min(spread, float((a - b).var()) / len(a))
            freedom = (min(len(a), count) - 1) * math.isfinite(spread)
            middle = float((a - b).mean())
        found = Estimate(middle, by_seed, spread - by_seed, 0, freedom, len(a), count, 0)
        return Interval(rule, found, float(b.mean()))

    @cached_property
    def _distances(self) -> dict[Measure, Distances]:
        assert self.records is not None
        others = self.records[self.records["split"].isin(["pair", "audit"])]
        return {
            Measure("mean_distance", threat=a.threat): Distances(
                a, others[others["attack"] == a.name]
            )
            for a in by_attack(self.records[self.records["access"] == "distance"], "test")
        }

    def _size(self, scores: Scores, examples: int) -> Size:
        split = self.measured[ACCURACY.column] if scores.measure.threat else scores
        seeds_key = FRESH_SEEDS if self._is_fresh else "grid.seeds"
        return Size(
            examples,
            split.values.shape[1],
            int(scores.values.count(axis=1).max()) if scores.measure.is_dealt else 0,
            seeds_key if self._grows(scores.measure) or not self._is_fresh else None,
        )


def still_open(findings: Sequence[Finding], measure: Measure) -> Iterator[str]:
    """The objectives whose findings on `measure` more seeds could decide."""
    for finding in findings:
        is_open = finding["outcome"] == UNDECIDED and finding["withheld"] in (None, UNCONVERGED)
        if is_open and finding["measure"] == measure.column:
            yield from (finding["a"], finding["b"])
