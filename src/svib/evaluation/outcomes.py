"""From paired values to an outcome, and to the work that an open one needs.

`docs/statistics.md` gives the rules.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import optimize, special

from svib.evaluation.intervals import Estimate, cell_weights, estimate
from svib.evaluation.measures import Margin, Measure
from svib.evaluation.significance import ALPHA

BETTER, WORSE, EQUIVALENT, UNDECIDED = "better", "worse", "equivalent", "undecided"
# Why an outcome was withheld.
UNQUALIFIED, MASKED, CAPPED, UNCONVERGED = "unqualified", "masked", "cap", "audit"
# The estimate will move, so the interval should end up narrower than would just do today.
ROOM = 0.8
MOST_GROWTH = 1000


def outcome_of(low: float, high: float, margin: float, higher_is_better: bool = True) -> str:
    if -margin < low and high < margin:
        return EQUIVALENT
    return side_of_zero(low, high, higher_is_better)


def side_of_zero(low: float, high: float, higher_is_better: bool = True) -> str:
    if low > 0 or high < 0:
        return BETTER if (low > 0) == higher_is_better else WORSE
    return UNDECIDED


@dataclass(frozen=True)
class Paired:
    """Both sides as [seeds, examples], missing where a seed lacks an example. With `labels`, by
    example, each class weighs the same."""

    a: NDArray[Any]
    b: NDArray[Any]
    labels: NDArray[Any] | None = None
    groups: NDArray[Any] | None = None

    @property
    def weights(self) -> NDArray[Any]:
        return cell_weights(~np.isnan(self.a - self.b), self.labels)


@dataclass(frozen=True)
class Rule:
    """The level is divided among `tries`: the looks, or the settings that these seeds chose from.
    `shift` is how far the audit moved the difference, and the interval reaches that far too."""

    measure: Measure
    margin: Margin
    tries: int = 1
    shift: float = 0

    @property
    def level(self) -> float:
        return ALPHA / self.tries


class Interval(NamedTuple):
    """Of `a - b`."""

    rule: Rule
    estimate: Estimate
    mean_b: float

    @property
    def margin(self) -> float:
        size, is_relative = self.rule.margin
        return size * abs(self.mean_b) if is_relative else size

    @property
    def half_width(self) -> float:
        """Agreement is not certainty: the examples may have missed the few that differ."""
        found, measure, level = self.estimate, self.rule.measure, self.rule.level
        if measure.unit == "share":
            return max(found.half_width(level), found.exact_bound(level, found.disagreement))
        return max(found.half_width(level), found.exact_bound(level) * abs(self.mean_b))

    @property
    def ends(self) -> tuple[float, float]:
        middle, half, shift = self.estimate.mean, self.half_width, self.rule.shift
        return middle - half + min(0, shift), middle + half + max(0, shift)

    @property
    def outcome(self) -> str:
        return outcome_of(*self.ends, self.margin, self.rule.measure.higher_is_better)

    @property
    def p(self) -> float:
        """Two-sided. It is below 5% where the interval excludes zero."""
        if not 0 < (half := self.half_width) < math.inf:
            return 1.0
        middle, freedom = self.estimate.mean, self.estimate.freedom
        nearest = np.median([middle, middle + self.rule.shift, 0])
        t = abs(nearest) / half * special.stdtrit(freedom, 1 - self.rule.level / 2)
        return min(1.0, 2 * self.rule.tries * float(special.stdtr(freedom, -t)))

    def growth(self, factors: Callable[[float], tuple[float, float]]) -> float:
        """How many times as large the study would likely be decided, where `factors` spreads that
        over seeds and examples. Infinite if no size would do."""
        enough = max(size := abs(self.estimate.mean), self.margin - size)
        wanted = min(max(ROOM * enough, self.margin / 2), ROOM * self.half_width)

        def excess(times: float) -> float:
            return self._replace(estimate=self.estimate.grown(*factors(times))).half_width - wanted

        if not excess(MOST_GROWTH) < 0:
            return math.inf
        return float(optimize.brentq(excess, 1, MOST_GROWTH, rtol=1e-3))


def interval(paired: Paired, rule: Rule) -> Interval:
    found = estimate(paired.a - paired.b, paired.weights, paired.groups)
    return Interval(rule, found, float(np.nansum(paired.b * paired.weights) / len(paired.b)))
