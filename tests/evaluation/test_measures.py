"""From hand-made records to numbers that can be checked by eye."""

import json

import numpy as np
import pandas as pd
import pytest
from builders import ROOT
from scipy import stats

from svib.evaluation.attack_records import by_attack, worst_cases
from svib.evaluation.bootstrap import Bootstrap
from svib.evaluation.curves import curves
from svib.evaluation.measures import as_rows, from_old_columns, from_rows, headline
from svib.evaluation.scores import Scores, head_table, scores_of

NAN = np.nan
CLEAN = pd.DataFrame(
    {
        "example": range(5),
        "prediction": [0, 0, 0, 0, 1],
        "confidence": [0.9, 0.9, 0.6, 0.62, 0.91],
        "log_likelihood": [-1.0, -2, -3, -4, -5],
    }
).assign(head="a", label=0, split="test")


def attack(name, prediction, distance, budget, head="a", **columns):
    """Every label is 0, and example 4 is wrong to begin with."""
    count = len(prediction)
    defaults = {"family": name, "access": "iterative", "from_paper": False, "norm": "linf"}
    defaults |= {"target": NAN, "queries": NAN, "words_changed": NAN, "split": "test", "label": 0}
    rows = {"example": range(count), "clean_prediction": CLEAN["prediction"][:count]}
    rows |= {"attack": name, "head": head, "prediction": prediction, "distance": distance}
    return pd.DataFrame(rows | {"budget": budget} | defaults | columns)


def row(*attacks):
    index = pd.DataFrame({"head": ["a", "diverged"]})
    table = head_table(index, scores_of(CLEAN, pd.concat(attacks) if attacks else None))
    assert table.iloc[1, 1:].isna().all()
    return table.iloc[0]


def test_calibration_error_and_log_likelihood():
    found = row()
    assert found["test_log_likelihood"] == -3
    # The bin at 0.9 holds three predictions, two of them right, and the bin at 0.6 two right ones.
    assert found["test_calibration_error"] == pytest.approx((abs(2.71 - 2) + abs(1.22 - 2)) / 5)


def test_a_targeted_attack_counts_every_example_and_failures_as_unbounded():
    found = row(attack("cw", [2, 2, 2, 0, 1], [1, 2, 4, 0, NAN], np.inf, target=2, norm="l2"))
    expected = {
        "cw_accuracy": 0.2,
        "cw_n": 5,
        "cw_attacked_n": 4,
        "cw_success": 0.75,
        "cw_distance": 3,
    }
    assert found[list(expected)].to_dict() == expected
    found = row(attack("cw", [2, 0, 0, 0, 1], [1, 0, 0, 0, NAN], np.inf, target=2, norm="l2"))
    assert found["cw_distance"] == np.inf


def test_an_attack_cannot_repair_a_wrong_prediction():
    assert row(attack("pgd", [0, 0, 0, 0, 0], 0.1, 0.1))["pgd_accuracy"] == 0.8


def test_the_worst_case_is_taken_for_each_example_within_the_budget():
    found = row(
        attack("pgd", [1, 0, 0, 0, 1], 0.1, 0.1),
        attack("sent", [0, 1, 0, 0, 1], 0.1, 0.1, access="transfer"),
        attack("wide", [0, 0, 1, 1, 1], [0.3, 0.3, 0.05, 0.3, NAN], 0.3),
        attack("other", [1, 1, 1, 1, 1], 0.01, 0.1, norm="l2"),
    )
    assert found["pgd_accuracy"] == 0.6
    assert found["worst_linf_0.1_accuracy"] == 0.2
    assert found["worst_linf_0.3_accuracy"] == found["worst_l2_0.1_accuracy"] == 0


def test_the_worst_case_leaves_out_what_the_strong_attack_never_tried():
    records = pd.concat(
        [
            *(attack("fgs", [0, 1, 0, 0, 1], 0.1, 0.1, head, access="one_step") for head in "ab"),
            attack("pgd", [1, 0, 0], 0.1, 0.1),
            attack("square", [0], 0.1, 0.1, access="black_box"),
        ]
    )
    (worst,) = worst_cases(by_attack(records, "test"))
    assert worst.still_correct.to_dict("index") == {"a": {0: 0, 1: 0, 2: 1}}
    assert worst_cases(by_attack(records[records["attack"] == "fgs"], "test")) == []


def test_curves_start_clean_and_fall_with_what_the_attack_spends():
    costs = {"words_changed": [0.1, 0.3, 0.9, 0.9, NAN], "queries": [50, 20, 99, 99, NAN]}
    records = pd.concat(
        [
            attack("pgd_0.1", [1, 0, 0, 0, 1], 0.1, 0.1, family="pgd"),
            attack("pgd_0.2", [0, 1, 1, 0, 1], 0.2, 0.2, family="pgd"),
            attack("pwws", [1, 1, 0, 0, 1], 1, np.inf, norm="synonyms", **costs),
        ]
    )
    heads = pd.DataFrame({"head": ["a"], "objective": "mle", "selected": True, "seed": 0})
    table = (
        curves(heads, by_attack(records, "test"))
        .set_index(["attack", "x_name", "x"])["mean"]
        .sort_index()
        .round(12)
    )
    assert table["pgd", "epsilon (linf)"].to_dict() == {0: 0.8, 0.1: 0.6, 0.2: 0.4}
    assert table["worst case", "epsilon (linf)"].to_dict() == {0: 0.8, 0.1: 0.6, 0.2: 0.2}
    assert list(table["pwws", "share of words changed"][[0, 0.1, 0.3]]) == [0.8, 0.6, 0.4]
    assert list(table["pwws", "queries"][[0, 20, 50]]) == [0.8, 0.6, 0.4]


@pytest.mark.parametrize("varies", ["seeds", "examples"])
def test_the_interval_is_scipys_where_only_one_source_varies(varies):
    a, b = np.random.default_rng(0).normal([[0.5], [0.0]], 1, (2, 40))
    values = np.r_[a, b][:, None] if varies == "seeds" else np.stack([a, b])
    grid = pd.DataFrame(values, [f"head{i:02}" for i in range(len(values))])
    left, right = (list(part) for part in np.split(grid.index.to_numpy(), 2))
    bootstrap = Bootstrap(Scores(grid), list(grid.index))
    expected = stats.bootstrap(
        (a, b),
        lambda a, b: a.mean() - b.mean(),
        paired=varies == "examples",
        method="percentile",
        rng=0,
    ).confidence_interval
    low, high = bootstrap.interval(left, right)
    assert (low, high) == pytest.approx(tuple(expected), abs=0.04)
    assert bootstrap.interval(right, left) == (-high, -low)


def test_rounding_does_not_move_an_interval_off_zero():
    grid = pd.DataFrame([[0.1 + 0.2], [0.3]], ["a", "b"])
    assert Bootstrap(Scores(grid), ["a", "b"]).interval(["a"], ["b"]) == (0, 0)


def test_a_measure_carries_its_direction_unit_and_threat_through_its_file():
    records = pd.concat(
        [
            attack("cw", [2, 2, 2, 0, 1], [1, 2, 4, 0, NAN], np.inf, target=2, norm="l2"),
            # Its name ends as a measure's does, and means nothing.
            attack("x_success", [1, 0, 0, 0, 1], 0.1, 4 / 255),
        ]
    )
    measures = [scores.measure for scores in scores_of(CLEAN, records).values()]
    assert from_rows(json.loads(json.dumps(as_rows(measures)))) == measures
    assert [(m.label, m.higher_is_better, m.threat.budget) for m in headline(measures)] == [
        ("worst case, linf 4/255 accuracy", True, 4 / 255),
        ("cw success (lower is better)", False, None),
        ("cw median distance (l2)", True, None),
        ("x success accuracy", True, 4 / 255),
    ]


@pytest.mark.parametrize("task", ["digits", "reviews"])
def test_a_report_without_measures_json_has_the_same_measures(task):
    def described(measures):
        return [(m.column, m.count_column, m.higher_is_better) for m in measures if m.is_reported]

    typed = from_rows(json.loads((ROOT / "reports" / task / "measures.json").read_bytes()))
    columns = pd.read_csv(ROOT / "reports" / task / "heads.csv").columns
    # Those reports had no search for the nearest mistake.
    columns = [column for column in columns if not column.endswith("_mean_distance")]
    typed = [measure for measure in typed if not measure.is_mean_distance]
    assert described(from_old_columns(columns)) == described(typed)
