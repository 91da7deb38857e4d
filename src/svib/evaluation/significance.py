"""Wilcoxon rank-sum tests over seeds."""

from itertools import permutations

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy import stats

from svib.evaluation.bootstrap import Bootstrap
from svib.evaluation.scores import Scores
from svib.evaluation.selection import under_test

ALPHA = 0.05
COLUMNS = [
    *("metric", "a", "b", "p", "p_holm", "p_ranksums"),
    *("effect", "difference", "low", "high", "mean_a", "mean_b", "n_a", "n_b"),
    *("unit", "higher_is_better"),
]


def exact_p(a: ArrayLike, b: ArrayLike) -> float:
    """One-sided: the share of ways to deal out the pooled values that rank `a` this high or higher.

    SciPy's exact method assumes no ties, and accuracies on a few examples tie often.
    """
    count = np.size(a)
    ranks = (2 * stats.rankdata(np.r_[a, b])).astype(int)  # Doubled, so mid-ranks are whole.
    ways = np.zeros((count + 1, ranks.sum() + 1))  # [values taken, sum of their ranks]
    ways[0, 0] = 1
    for rank in ranks:
        ways[1:, rank:] += ways[:-1, :-rank].copy()
    return float(ways[count, ranks[:count].sum() :].sum() / ways[count].sum())


def rank_sum_test(a: ArrayLike, b: ArrayLike) -> dict[str, float]:
    """Is `a` greater? `p_ranksums` is the normal approximation that the paper reports, and
    `effect` the rank-biserial correlation, from -1 to 1."""
    left, right = np.asarray(a)[:, None], np.asarray(b)
    return {
        "p": exact_p(a, b),
        "p_ranksums": float(stats.ranksums(a, b, alternative="greater").pvalue),
        "effect": float((left > right).mean() - (left < right).mean()),
    }


def holm(p: ArrayLike) -> NDArray[np.float64]:
    order = np.argsort(p, kind="stable")
    stepped = np.maximum.accumulate(np.asarray(p)[order] * np.arange(len(order), 0, -1))
    adjusted: NDArray[np.float64] = np.minimum(stepped, 1.0)[np.argsort(order)]
    return adjusted


def compare(
    heads: pd.DataFrame, measured: dict[str, Scores], groups: pd.Series | None = None
) -> pd.DataFrame:
    """Test each ordered pair of objectives on each test measure, over the first look's seeds. The
    tests of one measure are one family for Holm's correction."""
    # `pretrained` has no seeds, so it takes no part.
    rows, objectives = [], under_test(heads, 1).dropna(subset="seed").set_index("head")["objective"]
    for metric, scores in measured.items():
        if not scores.measure.is_tested:
            continue
        # Rounded, so that the order of a sum cannot break a tie.
        values = scores.by_head().round(12).reindex(objectives.index).dropna()
        samples = {str(name): part for name, part in values.groupby(objectives, sort=False)}
        bootstrap = Bootstrap(scores, list(values.index), groups)
        for (a, left), (b, right) in permutations(samples.items(), 2):
            low, high = bootstrap.interval(list(left.index), list(right.index))
            mean_a, mean_b = float(left.mean()), float(right.mean())
            rows.append(
                {"metric": metric, "a": a, "b": b, **rank_sum_test(left, right)}
                | {"difference": mean_a - mean_b, "low": low, "high": high}
                | {"mean_a": mean_a, "mean_b": mean_b, "n_a": len(left), "n_b": len(right)}
                | {"unit": scores.measure.unit, "higher_is_better": scores.measure.higher_is_better}
            )
    table = pd.DataFrame(rows, columns=COLUMNS)
    table["p_holm"] = table.groupby("metric")["p"].transform(holm)
    return table
