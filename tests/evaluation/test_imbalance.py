"""Unequal classes, and heads that name only the largest, against scikit-learn."""

import json

import numpy as np
import pandas as pd
import pytest
from builders import grid
from sklearn.dummy import DummyClassifier
from sklearn.metrics import balanced_accuracy_score

from svib.attacks.evaluator import attacked_rows
from svib.attacks.image.cw import CarliniWagner
from svib.attacks.image.fgs import Fgs
from svib.core.records import INFORMATION
from svib.data.examples import Examples
from svib.data.splits import stratified_order
from svib.evaluation.config import Comparisons
from svib.evaluation.findings import Study
from svib.evaluation.measures import median
from svib.evaluation.tables import write_tables
from svib.objectives.index import index_of, index_rows
from svib.report.markup import as_markdown
from svib.report.results import Results
from svib.report.summary import summary
from svib.report.tables import tables

LABELS = np.repeat([0, 1, 2], [320, 60, 20])
HEADS = grid(range(5), vib={"beta": [1, 2]}, vceb={"rho": [1]}, svib={"beta": [1], "lambda": [1]})
# For each setting: the recall of the two small classes, and the share of the right answers that
# the attack turns. The large class is always right when clean.
SOUND = {"mle": (0.9, 0.9), "vib-beta1": (0.9, 0.5), "vceb-rho1": (0.9, 0.5)}
SOUND |= {"vib-beta2": (0.9, 0.6), "svib-beta1-lambda1": (0.9, 0.5)}
CONSTANT = (0, 0)


def study(folder, settings, labels=LABELS, stuck=()):
    """The heads in `stuck` survive the masking checks' unbounded attack."""
    random, clean, attacked = np.random.default_rng(0), [], []
    place = pd.Series(labels).groupby(labels).transform(lambda y: np.arange(len(y)) / len(y))
    for head in HEADS:
        recall, turned = (SOUND | settings)[head.setting]
        for offset, split in enumerate(("val", "test")):
            predicted = np.where(place < recall - 1e-9, labels, 0)
            ids = np.arange(len(labels)) + offset * len(labels)
            rows = pd.DataFrame({"example": ids, "label": labels, "prediction": predicted})
            clean.append(rows := rows.assign(head=head.name, split=split))
            after = np.where(random.random(len(labels)) < turned, (labels + 1) % 3, predicted)
            attacked.append(rows.assign(clean_prediction=predicted, prediction=after))
        after = predicted if head.objective in stuck else (labels + 1) % 3
        attacked.append(attacked[-1].assign(split="probe", prediction=after))
    about = {"attack": "pgd_1", "family": "pgd", "access": "iterative", "from_paper": True}
    about |= {"norm": "linf", "budget": 1.0, "distance": 1.0, "clean_gradient": 1.0}
    about |= dict.fromkeys(["target", "queries", "words_changed"], np.nan)
    numbers = dict.fromkeys(["confidence", "log_likelihood", *INFORMATION], 0.5)
    predictions = pd.concat(clean, ignore_index=True).assign(**numbers)
    records = pd.concat(attacked, ignore_index=True).assign(**about)
    training = pd.DataFrame({"head": [head.name for head in HEADS], "epoch": 1, "loss": 0.0})
    found = Study.of(index_of(index_rows(HEADS, ())), predictions, records, "pgd_1", Comparisons())
    write_tables(folder, found, predictions, training, "pgd_1")
    return Results("task", folder), records


def beats_mle(results):
    parts = results.verdict["claims"][2]["worst_case"]["parts"]
    return {part["a"]: part.get("withheld", part["verdict"]) for part in parts}


@pytest.fixture(autouse=True)
def quick(monkeypatch):
    monkeypatch.setattr("svib.evaluation.bootstrap.RESAMPLES", 100)


def test_robustness_is_balanced_accuracy_and_every_table_shows_guessing(tmp_path):
    results, records = study(tmp_path, {"vib-beta2": CONSTANT})
    heads = results.heads.set_index("head")
    records = records.query("split == 'test' and head == 'vceb-rho1-seed3'")
    was_right = records["clean_prediction"] == records["label"]
    attacked = records["prediction"].where(was_right, records["clean_prediction"])
    for column, predicted in {
        "pgd_1_accuracy": attacked,
        "worst_linf_1_accuracy": attacked,
        "pgd_1_clean": records["clean_prediction"],
        "test_balanced_accuracy": records["clean_prediction"],
    }.items():
        expected = balanced_accuracy_score(records["label"], predicted)
        assert heads[column]["vceb-rho1-seed3"] == pytest.approx(expected)
    end = results.curves.query("attack == 'worst case' and objective == 'vceb'")["mean"].iloc[-1]
    assert end == pytest.approx(heads["pgd_1_accuracy"][heads["objective"] == "vceb"].mean())
    assert heads["pgd_1_accuracy"]["vib-beta2-seed0"] == pytest.approx(1 / 3)

    guessed = DummyClassifier().fit(LABELS, LABELS).score(LABELS, LABELS)
    assert list(heads[["test_guessing", "pgd_1_guessing"]].mean()) == pytest.approx(
        [guessed, 1 / 3]
    )
    texts = [as_markdown(table) for table in tables(results).values()]
    texts.append(summary(results))
    assert all("guessing the largest scores 0.800" in text for text in texts)
    assert "| 0.333    |" in texts[-1]


def test_equal_classes_need_no_word_of_guessing(tmp_path):
    results, _ = study(tmp_path, {}, np.repeat([0, 1, 2], [100, 100, 101]))
    assert not any("guessing" in as_markdown(table) for table in tables(results).values())
    assert set(beats_mle(results).values()) == {"supported"}


# Two of three classes lose recall, so 0.85 costs 3.3 points of balanced accuracy and 0.8 costs 6.7.
@pytest.mark.parametrize(("recall", "winner"), [(0.85, 2), (0.8, 1), (0, 1)])
def test_a_setting_over_five_points_below_mle_cannot_win(tmp_path, recall, winner):
    results, _ = study(tmp_path, {"vib-beta2": (recall, 0)})
    assert set(results.selected["beta"][results.selected["objective"] == "vib"]) == {winner}
    notes = " ".join(results.verdict["caveats"])
    assert ("to be selected: vib-beta2." in notes) == (winner == 1)
    assert ("every input: vib-beta2 (5 of 5)." in notes) == (recall == 0)


def test_an_objective_without_a_qualified_setting_has_no_claim(tmp_path):
    results, _ = study(tmp_path, {"svib-beta1-lambda1": CONSTANT})
    assert beats_mle(results) == {
        "vib": "supported",
        "vceb": "supported",
        "svib": "unqualified",
    }
    assert {claim["paper"]["verdict"] for claim in results.verdict["claims"]} == {"inconclusive"}
    assert results.verdict["caveats"][1].startswith("No setting qualifies for SVIB (at best 0.333)")
    assert list(json.loads((tmp_path / "metrics.json").read_bytes())) == ["mle", "vib", "vceb"]


def test_a_collapsed_head_does_not_beat_a_weak_mle_and_a_collapsed_mle_beats_none(tmp_path):
    results, _ = study(tmp_path, dict.fromkeys(SOUND, (0.05, 0)) | {"mle": (0.1, 0.9)})
    assert set(results.selected["objective"]) == {"mle"}
    results, _ = study(tmp_path, {"mle": CONSTANT})
    assert set(beats_mle(results).values()) == {"unqualified"}
    assert results.verdict["caveats"][1].startswith("MLE has collapsed")


def test_a_failed_masking_check_withholds_support(tmp_path):
    results, _ = study(tmp_path, {}, stuck=["vceb"])
    assert beats_mle(results) == {
        "vib": "supported",
        "vceb": "masked",
        "svib": "supported",
    }


@pytest.mark.parametrize("seed", range(10))
def test_the_weighted_median_is_that_of_repeated_values(seed):
    random = np.random.default_rng(seed)
    values, weights = random.choice([1, 2, 5, 9, np.inf, np.nan], (6, 8)), random.integers(1, 4, 8)
    values[:, 0] = 3
    assert list(median(values, weights / 3)) == list(np.nanmedian(values.repeat(weights, 1), 1))


def test_an_attack_takes_each_class_by_turns_and_more_examples_only_add():
    labels = LABELS[stratified_order(LABELS, 0)]
    split = Examples(np.arange(400), labels, np.zeros((400, 2)))
    few, many = (attacked_rows(Fgs(epsilon=1, examples=n, heads="all"), split) for n in (9, 100))
    assert [list(np.bincount(labels[rows])) for rows in (few, many)] == [[3, 3, 3], [40, 40, 20]]
    assert list(few) == list(many[:9])
    targeted = attacked_rows(CarliniWagner(target=1, examples=4, heads="all"), split)
    assert list(np.bincount(labels[targeted])) == [2, 0, 2]
