import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from svib.analysis.measures import head_table
from svib.analysis.selection import select
from svib.analysis.significance import compare, exact_p, holm, rank_sum_test
from svib.analysis.tables import write_tables
from svib.heads.objectives import KNOBS
from svib.report.files import write_report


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
    return pd.DataFrame(rows)


def vib(beta, clean, attacked, **more):
    return "vib", {"beta": beta}, {"val_accuracy": clean, "val_fgs_accuracy": attacked, **more}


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
    heads["failed"] = heads["val_accuracy"].isna()
    assert winners(heads, "fgs") == {2}
    assert list(select(heads[:2], "fgs")) == [True, False]


def test_measures_count_every_example():
    records = pd.DataFrame(
        {
            "label": [0, 0, 0, 0, 0],
            "clean_prediction": [0, 0, 0, 0, 1],
            "prediction": [2, 2, 2, 0, 1],
            "distance": [1.0, 2.0, 4.0, 0.0, np.nan],
        }
    ).assign(head="a", split="test", attack="cw", target=2)
    table = head_table(pd.DataFrame({"head": ["a", "diverged"]}), records, records).set_index(
        "head"
    )
    expected = {
        "cw_accuracy": 0.2,
        "cw_n": 5,
        "cw_attacked_n": 4,
        "cw_success": 0.75,
        "cw_distance": 3,
    }
    assert table.loc["a", list(expected)].to_dict() == expected
    assert table.loc["diverged"].isna().all()


@pytest.fixture
def study():
    def measures(accuracy, distance):
        shared = {"test_n": 9, "cw_accuracy": 0.0, "cw_n": 9, "cw_attacked_n": 8, "cw_success": 0.4}
        columns = {"test_accuracy": accuracy + np.arange(5) / 1000, "cw_distance": [distance] * 5}
        return columns | {name: [value] * 5 for name, value in shared.items()}

    heads = heads_of(
        ("mle", {}, measures(0.80, 1.0)),
        ("vib", {"beta": 0.1}, measures(0.82, np.inf)),
        ("vib", {"beta": 0.2}, measures(0.99, np.nan)),
        ("svib", {"beta": 0.1, "lambda": 1}, measures(0.8005, 1.0)),
    )
    return heads.assign(selected=heads["beta"] != 0.2)


def test_comparisons_test_the_selected_settings_both_ways(study):
    table = compare(study).set_index(["metric", "a", "b"])
    assert table.loc[("test_accuracy", "vib", "mle"), ["p", "p_holm", "n_a"]].tolist() == [
        1 / 252,
        6 / 252,
        5,
    ]
    assert table.loc[("test_accuracy", "mle", "vib"), "p"] == 1
    assert table.loc[("cw_distance", "svib", "mle"), "p"] == 1
    assert table.loc[("cw_distance", "vib", "mle"), "p"] == 1 / 252


def test_the_report_states_only_what_is_significant(study, tmp_path):
    write_tables(tmp_path, study, compare(study))
    text = write_report("task", tmp_path)
    assert "- clean accuracy: VIB > MLE, VIB > SVIB\n" in text
    assert "0.822 +- 0.002" in text
    assert "unbounded" in text
    metrics = json.loads((tmp_path / "metrics.json").read_text())
    assert metrics["vib"] == {
        "beta": 0.1,
        "test_accuracy": 0.822,
        "cw_accuracy": 0,
        "cw_success": 0.4,
        "cw_distance": None,
    }
