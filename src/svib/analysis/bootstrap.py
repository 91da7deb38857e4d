"""Intervals that allow for the choice of both seeds and examples."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import pandas as pd

from svib.analysis.measures import Measure

RESAMPLES = 2000
COVERAGE = 0.95


class Bootstrap:
    """Resamples the examples once for all `heads`, since they were measured on the same ones."""

    def __init__(self, measure: Measure, heads: Sequence[str]) -> None:
        self._measure = measure
        self._heads = list(heads)

    @cached_property
    def _replicates(self) -> pd.DataFrame:
        values = self._measure.values.loc[self._heads].to_numpy()
        random, count = np.random.default_rng(0), values.shape[1]
        draws = (random.integers(count, size=count) for _ in range(RESAMPLES))
        found = [self._measure.of(values[:, d], self._measure.weights[d]) for d in draws]
        return pd.DataFrame(found, columns=self._heads)

    def interval(self, a: Sequence[str], b: Sequence[str]) -> tuple[float, float]:
        """The percentile interval of the mean over heads `a` minus that over heads `b`."""
        random, means = np.random.default_rng(1), {}
        # Sorted, so that the interval of b minus a mirrors this one.
        for heads in sorted([tuple(a), tuple(b)]):
            seeds = random.integers(len(heads), size=(RESAMPLES, len(heads)))
            replicates = self._replicates[list(heads)].to_numpy()
            means[heads] = pd.DataFrame(np.take_along_axis(replicates, seeds, 1)).mean(axis=1)
        # Two unbounded distances are a tie, and so are sums that differ only in their order.
        differences = np.sort((means[tuple(a)] - means[tuple(b)]).fillna(0).round(12)) + 0.0
        tail = round(RESAMPLES * (1 - COVERAGE) / 2)
        return float(differences[tail]), float(differences[-1 - tail])
