import numpy as np
import pandas as pd
import pytest
from scipy import stats

from svib.evaluation.selection import select
from svib.evaluation.significance import exact_p, holm, rank_sum_test
from svib.objectives.index import KNOBS


def test_the_papers_example():
    result = rank_sum_test([0.93, 0.935, 0.925, 0.93, 0.94], [0.915, 0.915, 0.91, 0.92, 0.89])
    assert round(result["p_ranksums"], 6) == 0.004512
    assert result["p"] == 1 / 252
    assert result["effect"] == 1


@pytest.mark.parametrize("seed", range(25))
def test_the_exact_p_with_ties_is_that_of_every_permutation(seed):
    random = np.random.default_rng(seed)
    a, b = (random.integers(0, 4, random.integers(2, 7)) for _ in "ab")
    method = stats.PermutationMethod(n_resamples=np.inf)
    expected = stats.mannwhitneyu(a, b, alternative="greater", method=method).pvalue
    assert exact_p(a, b) == pytest.approx(expected)


def test_the_exact_p_scales_to_many_seeds():
    a, b = np.random.default_rng(0).normal(size=(2, 30))
    expected = stats.mannwhitneyu(a, b, alternative="greater", method="exact").pvalue
    assert exact_p(a, b) == pytest.approx(expected)


def test_holm_on_a_worked_example():
    assert holm([0.01, 0.04, 0.03, 0.005, 0.6]) == pytest.approx([0.04, 0.09, 0.09, 0.025, 0.6])
    assert list(holm([0.7, 0.8])) == [1, 1]


def heads_of(*settings):
    """Each setting is an objective, its knobs, and a value for each seed by column."""
    rows = [
        {"head": f"{objective}{knobs}{seed}", "objective": objective, "seed": seed}
        | {"setting": f"{objective}{''.join(map(str, knobs.values()))}", "failed": False}
        | dict.fromkeys(KNOBS, np.nan)
        | knobs
        | dict(zip(columns, values, strict=True))
        for objective, knobs, columns in settings
        for seed, values in enumerate(zip(*columns.values(), strict=True))
    ]
    return pd.DataFrame(rows).assign(qualified=True)


def vib(beta, clean, attacked, **more):
    return (
        "vib",
        {"beta": beta},
        {"val_balanced_accuracy": clean, "val_fgs_accuracy": attacked, **more},
    )


def winners(heads, attack):
    return set(heads["beta"][select(heads, attack)])


def test_selection_reads_validation_data_only():
    heads = heads_of(
        vib(1, [0.9, 0.9], [0.1, 0.2], test_accuracy=[0, 0], fgs_accuracy=[0, 0]),
        vib(2, [0.8, 0.8], [0.3, 0.2], test_accuracy=[0, 0], fgs_accuracy=[0, 0]),
        vib(3, [0.7, 0.7], [0.1, 0.1], test_accuracy=[1, 1], fgs_accuracy=[1, 1]),
    )
    assert (winners(heads, None), winners(heads, "fgs")) == ({1}, {2})


def test_a_tie_under_attack_goes_to_clean_accuracy():
    heads = heads_of(vib(1, [0.8, 0.8], [0.1, 0.2]), vib(2, [0.9, 0.9], [0.15, 0.15]))
    assert winners(heads, "fgs") == {2}


def test_a_setting_does_not_win_on_its_surviving_seeds():
    heads = heads_of(vib(1, [0.9, np.nan], [0.9, np.nan]), vib(2, [0.5, 0.5], [0.5, 0.5]))
    heads["failed"] = heads["val_balanced_accuracy"].isna()
    assert winners(heads, "fgs") == {2}
    assert list(select(heads[:2], "fgs")) == [True, False]
