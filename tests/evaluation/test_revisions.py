import numpy as np
import pandas as pd
import pytest
from scipy import stats

from svib.cli.compare import describe
from svib.evaluation.measures import from_old_columns
from svib.evaluation.revisions import compare_runs

OBJECTIVES = ["mle", "vib", "vceb", "svib"]


def heads(random, seeds=5, gain=0.0, **columns):
    """`gain` is added to VIB's accuracy."""
    objective = np.repeat(OBJECTIVES, seeds)
    accuracy = random.normal(0.8, 0.01, len(objective)) + gain * (objective == "vib")
    table = {"objective": objective, "setting": objective, "seed": np.tile(range(seeds), 4)}
    return pd.DataFrame(
        table | {"selected": True, "test_accuracy": accuracy, "test_n": 100} | columns
    )


def compared(a, b):
    return compare_runs(a, b, from_old_columns(a))


def verdicts(a, b):
    return list(compared(a, b)["verdict"])


@pytest.mark.parametrize("seed", range(5))
def test_p_is_scipys_exact_two_sided_one(seed):
    random = np.random.default_rng(seed)
    a, b = heads(random), heads(random, seeds=7, gain=0.01)
    for row in compared(a, b).itertuples():
        left, right = (t["test_accuracy"][t["objective"] == row.objective] for t in (a, b))
        assert row.p == pytest.approx(stats.mannwhitneyu(left, right, method="exact").pvalue)
        assert row.difference == pytest.approx(right.mean() - left.mean())


@pytest.mark.parametrize("gain", [0.1, -0.1])
def test_a_real_difference_is_found_in_either_direction(gain):
    random = np.random.default_rng(0)
    found = verdicts(heads(random), heads(random, gain=gain))
    assert found == ["within seed noise", "beyond seed noise", *["within seed noise"] * 2]


def test_noise_alone_is_seldom_called_a_difference():
    random = np.random.default_rng(0)
    calls = [("beyond seed noise" in verdicts(heads(random), heads(random))) for _ in range(150)]
    assert 0 < np.mean(calls) <= 0.05


def test_a_test_that_could_never_be_significant_says_so():
    random = np.random.default_rng(0)
    assert set(verdicts(heads(random, seeds=4), heads(random, seeds=4, gain=1))) == {
        "too few seeds"
    }


def test_only_the_selected_setting_counts():
    random = np.random.default_rng(0)
    a = heads(random)
    more = pd.concat([a, heads(random, gain=1, selected=False, setting="other")])
    assert set(verdicts(a, more)) == {"identical"}


def test_unbounded_distances_and_measures_on_one_side_are_described():
    random = np.random.default_rng(0)
    cw = {"cw_distance": np.inf, "cw_attacked_n": 9}
    a = heads(random, **cw, pgd_accuracy=0.1, pgd_n=5)
    b = heads(random, **cw, test_n=50).replace({"setting": {"vib": "vib-beta1"}})
    text = describe(compared(a, b), a, b, [*map(from_old_columns, (a, b))], everything=True)
    assert "4 identical" in text
    assert "A selects vib, and B vib-beta1." in text
    assert "different numbers of examples: test_accuracy." in text
    assert "Only in A: pgd_accuracy." in text


def test_which_side_is_better_follows_the_measures_direction():
    a, b = (heads(np.random.default_rng(0), gain=gain) for gain in (0, 0.1))
    a, b = (t.assign(test_calibration_error=t["test_accuracy"]) for t in (a, b))
    better = compared(a, b).query("objective == 'vib'").set_index("metric")["better"]
    assert better.to_dict() == {"test_accuracy": "B", "test_calibration_error": "A"}
