"""Intervals that allow for the choice of both seeds and examples."""

import math
from collections.abc import Sequence
from functools import cached_property
from itertools import batched
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import stats

from svib.evaluation.measures import QUANTITIES, mean
from svib.evaluation.scores import Scores

RESAMPLES = 2000
COVERAGE = 0.95


class Bootstrap:
    """Resamples the examples once for all `heads`, since they were measured on the same ones.
    With `groups`, by example, it resamples whole groups."""

    def __init__(
        self, scores: Scores, heads: Sequence[str], groups: pd.Series | None = None
    ) -> None:
        self._groups = None if groups is None else pd.factorize(groups[scores.values.columns])[0]
        self._scores = scores
        self._heads = list(heads)

    @cached_property
    def _replicates(self) -> pd.DataFrame:
        values = self._scores.values.loc[self._heads].to_numpy()
        random, count = np.random.default_rng(0), values.shape[1]
        count = count if self._groups is None else len(set(self._groups))
        draws = (random.integers(count, size=count) for _ in range(RESAMPLES))
        places = slice(None) if self._groups is None else self._groups
        # An example weighs as often as it, or its group, was drawn.
        weights = (self._scores.weights * np.bincount(d, minlength=count)[places] for d in draws)
        if (
            QUANTITIES[self._scores.measure.quantity].statistic is not mean
            or np.isinf(values).any()
        ):
            return pd.DataFrame([self._scores.of(values, w) for w in weights], columns=self._heads)
        known, filled = ~np.isnan(values.T), np.nan_to_num(values.T)
        with np.errstate(invalid="ignore"):
            blocks = map(np.array, batched(weights, 100, strict=False))
            found = np.concatenate([(block @ filled) / (block @ known) for block in blocks])
        return pd.DataFrame(found, columns=self._heads)

    def differences(self, a: Sequence[str], b: Sequence[str], paired: bool = False) -> NDArray[Any]:
        """Of the mean over heads `a` minus that over heads `b`, in order. If `paired`, the two
        have the same seeds."""
        random, means = np.random.default_rng(1), {}
        # Sorted, so that the interval of b minus a mirrors this one.
        for heads in sorted([tuple(a), tuple(b)]):
            random = np.random.default_rng(1) if paired else random
            seeds = random.integers(len(heads), size=(RESAMPLES, len(heads)))
            replicates = self._replicates[list(heads)].to_numpy()
            means[heads] = pd.DataFrame(np.take_along_axis(replicates, seeds, 1)).mean(axis=1)
        # Two unbounded distances are a tie, and so are sums that differ only in their order.
        return np.asarray(np.sort((means[tuple(a)] - means[tuple(b)]).fillna(0).round(12)) + 0.0)

    def interval(self, a: Sequence[str], b: Sequence[str]) -> tuple[float, float]:
        """The percentile interval."""
        differences = self.differences(a, b)
        tail = round(RESAMPLES * (1 - COVERAGE) / 2)
        low, high = float(differences[tail]), float(differences[-1 - tail])
        if self._groups is None or not math.isfinite(high - low):
            return low, high
        if (count := len(set(self._groups))) < 2:
            return -math.inf, math.inf
        # Groups are often few, and a percentile interval is then too narrow by this factor.
        end = (1 + COVERAGE) / 2
        factor = math.sqrt(count / (count - 1)) * stats.t.ppf(end, count - 1) / stats.norm.ppf(end)
        middle = float(np.median(differences))
        return middle + factor * (low - middle), middle + factor * (high - middle)
