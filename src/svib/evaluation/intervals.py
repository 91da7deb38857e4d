"""The interval of a mean over seeds and examples, both of which are random."""

import math
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse, special


class Estimate(NamedTuple):
    """`by_seed`, `by_example` and `residual` add up to the variance of `mean`. The first shrinks
    with more seeds, the second with more examples, and the third with both.

    `examples` is Kish's effective number of them, or of their groups. `disagreement` is the mean
    square of their means over seeds: for a difference of accuracies, the share that differs.
    """

    mean: float
    by_seed: float
    by_example: float
    residual: float
    freedom: float
    seeds: int
    examples: float
    disagreement: float

    @property
    def error(self) -> float:
        return math.sqrt(self.by_seed + self.by_example + self.residual)

    def half_width(self, level: float) -> float:
        """Of the two-sided t interval that misses with the probability `level`."""
        if self.freedom <= 0:
            return math.inf
        return float(special.stdtrit(self.freedom, 1 - level / 2)) * self.error

    def exact_bound(self, level: float, share: float = 0) -> float:
        """How far a share may lie above the `share` that was seen (Clopper and Pearson)."""
        if math.isinf(self.examples):
            return 0.0
        seen = min(share, 0.5) * self.examples
        upper = special.betaincinv(seen + 1, self.examples - seen, 1 - level / 2)
        return float(upper - seen / self.examples)

    def grown(self, seeds: float, examples: float) -> Self:
        """As it would be with so many times as many of each."""
        return self._replace(
            by_seed=self.by_seed / seeds,
            by_example=self.by_example / examples,
            residual=self.residual / (seeds * examples),
            freedom=self.freedom * (min(seeds, examples) if self.by_example else seeds),
            seeds=round(self.seeds * seeds),
            examples=self.examples * examples,
        )


def cell_weights(known: NDArray[np.bool_], labels: NDArray[Any] | None) -> NDArray[Any]:
    """[seeds, examples]. Each row adds up to 1, in equal parts for the classes that it has."""
    weights = known.astype(float)
    if labels is not None:
        classes = pd.factorize(labels)[0]
        weights /= np.maximum(1, _summed(weights, classes))[:, classes]
    with np.errstate(invalid="ignore"):
        return np.asarray(weights / weights.sum(1, keepdims=True))


def estimate(
    values: NDArray[Any], weights: NDArray[Any], groups: NDArray[Any] | None = None
) -> Estimate:
    """From [seeds, examples], with a weight of 0 where a seed lacks an example. `groups`, by
    example, take the examples' place as the unit."""
    seeds, weighted = len(values), np.where(weights > 0, values * weights, 0)
    if groups is not None:
        weighted, weights = (_summed(part, pd.factorize(groups)[0]) for part in (weighted, weights))
    weighted, weights = (part[:, weights.any(0)] for part in (weighted, weights))
    means, shares = weighted.sum(1), weights.mean(0)
    sizes = seeds, float(1 / (shares**2).sum()), float((weighted.mean(0) ** 2 / shares).sum())
    if seeds < 2 or (count := len(shares)) < 2:
        return Estimate(float(means.mean()), 0, 0, 0, 0, *sizes)
    between = float(means.var(ddof=1)) / seeds
    # What each example adds to the error of its seed's mean.
    parts = weighted - weights * means[:, None]
    together, apart = float((parts.sum(0) ** 2).sum()), float((parts**2).sum())
    if weights.all():
        # The mean squares of a two-way analysis of variance, over the number of cells.
        across = together / seeds**2 * count / (count - 1)
        residual = (apart - together / seeds) / (seeds * (seeds - 1)) * count / (count - 1)
        by_seed, by_example = max(0, between - residual), max(0, across - residual)
        signs = (by_seed > 0), (by_example > 0), 1 - (by_seed > 0) - (by_example > 0)
        squares = np.multiply(signs, (between, across, residual))
        freedoms = [seeds - 1, count - 1, (seeds - 1) * (count - 1)]
    else:
        # The seeds' means hold their examples' noise, but for what they have in common.
        each, shared = (weights > 0).sum() / seeds, int(((weights > 0).sum(0) > 1).sum())
        common = max(0, together - apart) * (shared > 0) * each / max(1, each - 1)
        by_seed, by_example, residual = between, common / (seeds * (seeds - 1)), 0
        squares, freedoms = np.array([by_seed, by_example]), [seeds - 1, max(1, shared - 1)]
    spread = (squares**2 / freedoms).sum()
    freedom = max(1, squares.sum() ** 2 / spread) if spread else seeds - 1  # Satterthwaite's.
    return Estimate(float(means.mean()), by_seed, by_example, max(0, residual), freedom, *sizes)


def _summed(values: NDArray[Any], codes: NDArray[Any]) -> NDArray[Any]:
    """The columns that have one code, added."""
    members = sparse.csr_array((np.ones(len(codes)), (np.arange(len(codes)), codes)))
    return np.asarray(values @ members)
