"""The outcome of one run against another, for one objective and measure."""

import math
from typing import Any

import numpy as np
import pandas as pd

from svib.evaluation.config import Comparisons
from svib.evaluation.intervals import Estimate
from svib.evaluation.measures import QUANTITIES, Margin, Measure, mean
from svib.evaluation.outcomes import Interval, Paired, Rule, interval
from svib.evaluation.scores import Scores
from svib.evaluation.selection import looks_of

BOTH, SEEDS_ALONE = "seeds and examples", "seeds"
COLUMNS = ["outcome", "low", "high", "margin", "interval_over"]


def change(
    measure: Measure,
    margin: Margin,
    sides: list[pd.DataFrame],
    settings: int,
    scores: list[Scores | None],
    groups: pd.Series | None,
) -> dict[str, Any]:
    """Of the second side against the first. `sides` are rows of `heads.csv`, and `settings` is
    how many pairs of settings they were selected from."""
    is_fresh = all(looks_of(side).any() for side in sides)
    rule = Rule(measure, margin, len(Comparisons().looks) if is_fresh else settings)
    before, after = _by_seed(sides)
    if found := _with_examples(rule, before, after, scores, groups):
        over = BOTH
    else:
        values = after[measure.column].to_numpy(), before[measure.column].to_numpy()
        with np.errstate(invalid="ignore"):
            gaps, count = np.where(values[0] == values[1], 0, np.subtract(*values)), len(after)
            spread = float(gaps.var(ddof=1)) / count if count > 1 else math.nan
            freedom = (count - 1) * math.isfinite(spread)
            estimate = Estimate(float(gaps.mean()), spread, 0, 0, freedom, count, math.inf, 0)
        found, over = Interval(rule, estimate, float(values[1].mean())), SEEDS_ALONE
    return dict(zip(COLUMNS, (found.outcome, *found.ends, found.margin, over), strict=True))


def _by_seed(sides: list[pd.DataFrame]) -> list[pd.DataFrame]:
    """The seeds that both have. Without two of those, any pairing is as good."""
    shared = set(sides[0]["seed"]) & set(sides[1]["seed"])
    kept = [side[side["seed"].isin(shared) | (len(shared) < 2)] for side in sides]
    return [side.sort_values("seed")[: min(map(len, kept))] for side in kept]


def _with_examples(
    rule: Rule,
    before: pd.DataFrame,
    after: pd.DataFrame,
    scores: list[Scores | None],
    groups: pd.Series | None,
) -> Interval | None:
    """None unless both sides have records of a mean over the same examples."""
    old, new = scores
    if not (old and new and QUANTITIES[rule.measure.quantity].statistic is mean):
        return None
    grids = new.values.reindex(after["head"]), old.values.reindex(before["head"])
    a, b = (grid.dropna(how="all", axis=1) for grid in grids)
    if not a.columns.equals(b.columns) or (
        rule.measure.is_dealt and (a.isna().to_numpy() != b.isna()).any(axis=None)
    ):
        return None
    labels, units = (
        None if by is None else by[a.columns].to_numpy() for by in (new.labels, groups)
    )
    return interval(Paired(a.to_numpy(), b.to_numpy(), labels, units), rule)
