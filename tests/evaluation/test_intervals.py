"""Intervals and outcomes, against textbook forms and on simulated studies."""

import numpy as np
import pytest
from scipy import stats
from simulation import DISTANCE, Case, followed, shares

from svib.evaluation.intervals import cell_weights, estimate
from svib.evaluation.measures import ACCURACY, POINT, TENTH
from svib.evaluation.needs import Size, needs
from svib.evaluation.outcomes import Paired, Rule, interval, outcome_of


def estimated(values, labels=None, groups=None):
    return estimate(values, cell_weights(~np.isnan(values), labels), groups)


def crossed(random, seeds=6, examples=40):
    parts = ((seeds, 1), (1, examples), (seeds, examples))
    return sum(random.normal(size=shape) for shape in parts)


def dealt(values):
    """Each seed's row on examples of its own."""
    seeds, each = values.shape
    grid = np.full((seeds, seeds, each), np.nan)
    grid[range(seeds), range(seeds)] = values
    return grid.reshape(seeds, -1)


@pytest.mark.parametrize("seed", range(4))
def test_shared_examples_give_the_analysis_of_variance(seed):
    values = crossed(np.random.default_rng(seed))
    by_seed, by_example = values.mean(1, keepdims=True), values.mean(0, keepdims=True)
    residual = ((values - by_seed - by_example + values.mean()) ** 2).sum() / (5 * 39)
    squares = np.array([40 * by_seed.var(ddof=1), 6 * by_example.var(ddof=1), -residual])
    found = estimated(values)
    assert found.error**2 == pytest.approx(squares.sum() / 240)
    assert found.freedom == pytest.approx(squares.sum() ** 2 / (squares**2 / [5, 39, 195]).sum())


@pytest.mark.parametrize("seed", range(4))
def test_own_examples_give_the_t_interval_over_seeds(seed):
    values = crossed(np.random.default_rng(seed), 9, 10)
    test = stats.ttest_1samp(values.mean(1), 0)
    found = interval(Paired(dealt(values), dealt(0 * values)), Rule(DISTANCE, TENTH))
    assert found.ends == pytest.approx(test.confidence_interval())
    assert found.p == pytest.approx(test.pvalue)


def test_examples_that_several_seeds_have_are_not_counted_as_new():
    random, covered, naive = np.random.default_rng(0), 0, 0
    has = np.arange(30) // 10 == np.arange(24)[:, None] % 3
    for _ in range(400):
        values = np.where(has, random.normal(size=30) + 0.5 * random.normal(size=has.shape), np.nan)
        found = estimated(values)
        covered += abs(found.mean) < found.half_width(0.05)
        naive += stats.ttest_1samp(np.nanmean(values, 1), 0).pvalue > 0.05
    assert covered >= 370 > 250 > naive


def test_copies_within_a_group_add_nothing():
    values = crossed(np.random.default_rng(0))
    copied = estimated(values.repeat(5, axis=1), groups=np.arange(40).repeat(5))
    assert copied == pytest.approx(estimated(values))


def test_classes_weigh_the_same():
    labels, values = np.r_[[0] * 36, [1] * 4], crossed(np.random.default_rng(0))
    found = estimated(values, labels)
    assert found.mean == pytest.approx((values[:, :36].mean() + values[:, 36:].mean()) / 2)
    assert found.examples == pytest.approx(1 / (0.25 / 36 + 0.25 / 4))
    assert found.residual > 2 * estimated(values).residual


@pytest.mark.parametrize(("count", "differing"), [(70, 0), (70, 2), (500, 0), (500, 3)])
def test_agreement_is_no_narrower_than_the_exact_bound(count, differing):
    a, b = np.ones((2, 5, count))
    b[:, :differing] = 0
    found = interval(Paired(a, b), Rule(ACCURACY, POINT))
    assert found.ends[1] == pytest.approx(stats.binomtest(differing, count).proportion_ci().high)
    assert found.outcome == ("equivalent" if (count, differing) == (500, 0) else "undecided")


@pytest.mark.parametrize(
    ("low", "high", "expected"),
    [
        (-0.9, 0.9, "equivalent"),
        (0.2, 0.9, "equivalent"),
        (0.2, 1.1, "better"),
        (-3, -0.1, "worse"),
        (-0.1, 1.0, "undecided"),
        (np.nan, np.nan, "undecided"),
    ],
)
def test_the_outcome_follows_from_the_interval(low, high, expected):
    assert outcome_of(low, high, 1) == expected
    assert outcome_of(-high, -low, 1, higher_is_better=False) == expected


def test_the_interval_reaches_as_far_as_the_audit_moved_the_difference():
    random = np.random.default_rng(0)
    paired = Paired(dealt(1.15 + 0.1 * random.normal(size=(20, 10))), dealt(np.ones((20, 10))))
    plain, moved = (interval(paired, Rule(DISTANCE, TENTH, shift=shift)) for shift in (0, -0.15))
    assert moved.ends == pytest.approx((plain.ends[0] - 0.15, plain.ends[1]))
    assert (plain.outcome, moved.outcome, plain.p < 0.05 < moved.p) == ("better", "undecided", True)


def test_seeds_are_asked_for_where_they_help_and_labels_where_they_do_not():
    random, size = np.random.default_rng(0), Size(200, 200, 0, "comparisons.seeds")
    a = np.ones((5, 200))
    assert list(needs(interval(Paired(a, a), Rule(ACCURACY, POINT)), None, size)["set"]) == [
        "data.test"
    ]
    a, b = (random.random((2, 5, 9000)) > 0.02 + 0.01 * random.normal(size=(2, 5, 1))).astype(float)
    found = interval(Paired(a, b), Rule(ACCURACY, POINT))
    assert found.outcome == "undecided"
    assert list(needs(found, None, Size(9000, 9000, 0, "seeds"))["set"]) == ["seeds"]


@pytest.mark.slow
@pytest.mark.parametrize("measure", [ACCURACY, DISTANCE], ids=["accuracy", "distance"])
def test_simulated_studies_keep_the_error_rate_and_mostly_end_decided(measure):
    null, at_margin, large = (shares(Case(measure, gain), 100) for gain in (0, 1, 2))
    assert null["better"] + null["worse"] <= 0.05 >= at_margin["equivalent"]
    assert null["equivalent"] >= 0.8 <= large["better"]
    assert shares(Case(measure, 1, 150, 0.99), 100)["equivalent"] <= 0.05


@pytest.mark.slow
def test_an_open_finding_is_mostly_decided_by_what_it_asks_for():
    half, whole, twice = followed(Case(DISTANCE, 0.3), 5, 60)
    assert half < whole >= 0.6
    assert twice >= 0.8
