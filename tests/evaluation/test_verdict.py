"""Findings and verdicts on simulated records, where the truth is known."""

import numpy as np
import pandas as pd
import pytest
from builders import grid
from scipy.special import expit

from svib.evaluation.attack_records import by_attack
from svib.evaluation.caveats import caveats
from svib.evaluation.config import Comparisons
from svib.evaluation.findings import Study
from svib.evaluation.measures import ACCURACY, BALANCED
from svib.evaluation.scores import Scores, scores_of
from svib.evaluation.selection import select
from svib.evaluation.significance import compare
from svib.evaluation.verdict import CLAIMS, NO_GAIN, judge, verdicts
from svib.objectives.index import index_of, index_rows

ACCURATE, AS_ROBUST, BEAT_MLE = CLAIMS
GRID = {
    "vib": {"beta": [1, 2, 3]},
    "vceb": {"rho": [1, 2, 3]},
    "svib": {"beta": [1, 2, 3], "lambda": [1]},
}


def index(seeds=5, **changes):
    heads = index_of(index_rows(grid(range(seeds), **GRID | changes), failed=()))
    return heads.assign(qualified=True, collapsed=False)


def study(random, heads, gains=None, examples=300, luck=0.5):
    """Each head has its own luck, which it takes from validation to test data."""
    skill = heads["objective"].map(gains or {}).fillna(0).to_numpy(float)
    skill = skill + random.normal(0, luck, len(heads))

    def results():
        ease = random.normal(0, 1, examples)
        return random.random((len(heads), examples)) < expit(skill[:, None] + ease)

    heads = heads.assign(val_balanced_accuracy=results().mean(1))
    heads["selected"] = select(heads, None)
    return heads, Scores(pd.DataFrame(results(), heads["head"], dtype=float))


def findings(heads, scores, **declared):
    measured = {ACCURACY.column: scores, BALANCED.column: Scores(scores.values, BALANCED)}
    return Study(heads, measured, None, Comparisons(**declared)).findings([ACCURACY])


def verdict(claim, heads, scores, **declared):
    return judge(claim, findings(heads, scores, **declared), [ACCURACY])["verdict"]


@pytest.mark.slow
def test_without_fresh_seeds_the_intervals_allow_for_the_settings_that_were_tried():
    heads, random = (
        index(svib={"beta": [1, 2, 3, 4], "lambda": [1, 2, 3]}),
        np.random.default_rng(0),
    )
    found = []
    for _ in range(150):
        chosen, scores = study(random, heads)
        found += findings(chosen, scores, pairs=[["svib", "mle"]])
    wrong = sum(finding["outcome"] != "undecided" for finding in found)
    naive = sum(finding["p"] / 12 < 0.05 for finding in found)
    assert wrong <= 7 < naive


@pytest.mark.parametrize(
    ("gains", "expected"),
    [
        ({"svib": 2, "vib": 1, "vceb": 1}, ["supported", "supported", "supported"]),
        ({"svib": -2, "vib": -1, "vceb": -1}, ["contradicted", "contradicted", "contradicted"]),
        ({"svib": 1, "vib": 1}, ["inconclusive", "inconclusive", "inconclusive"]),
    ],
)
def test_clear_differences_get_their_verdicts(gains, expected):
    heads, scores = study(np.random.default_rng(0), index(), gains, luck=0.05, examples=1000)
    assert [verdict(claim, heads, scores) for claim in CLAIMS] == expected


def test_one_open_pair_hides_no_other():
    heads, scores = study(np.random.default_rng(0), index(), {"svib": 2, "vib": 2}, luck=0.05)
    parts = judge(BEAT_MLE, findings(heads, scores), [ACCURACY])["parts"]
    assert [part["verdict"] for part in parts] == ["supported", "inconclusive", "supported"]


def test_a_pair_counts_in_either_order_and_only_if_it_was_declared():
    heads, scores = study(np.random.default_rng(0), index(), {"vib": 2, "svib": 2}, luck=0.05)
    parts = judge(BEAT_MLE, findings(heads, scores, pairs=[["mle", "vib"]]), [ACCURACY])["parts"]
    assert [part["verdict"] for part in parts] == ["supported", "inconclusive", "inconclusive"]
    assert 0 < parts[0]["low"] < parts[0]["difference"] < parts[0]["high"]


@pytest.mark.parametrize(
    ("loss", "examples", "as_robust", "accurate"),
    [
        (0, 40, "inconclusive", "inconclusive"),
        (0, 4000, "supported", NO_GAIN),
        (0.002, 40000, "supported", "contradicted"),
        (0.009, 4000, "inconclusive", "contradicted"),
        (0.05, 4000, "contradicted", "contradicted"),
    ],
)
def test_a_tie_shows_no_gain_only_on_enough_examples(loss, examples, as_robust, accurate):
    heads, _ = study(np.random.default_rng(0), index())
    values = np.ones((len(heads), examples))
    values[heads["objective"] == "svib", : int(loss * examples)] = 0
    scores = Scores(pd.DataFrame(values, heads["head"]))
    assert [verdict(claim, heads, scores) for claim in (AS_ROBUST, ACCURATE)] == [
        as_robust,
        accurate,
    ]


def test_an_objective_without_a_qualified_setting_has_no_finding():
    heads, scores = study(np.random.default_rng(0), index(), {"svib": 3}, luck=0.05)
    heads.loc[heads["objective"] == "vceb", ["qualified", "selected"]] = False
    withheld = {(f["a"], f["b"]) for f in findings(heads, scores) if f["withheld"] == "unqualified"}
    assert withheld == {("vceb", "mle"), ("svib", "vceb")}
    assert verdict(ACCURATE, heads, scores) == "inconclusive"


def test_comparisons_test_the_selected_settings_both_ways():
    heads, measure = study(np.random.default_rng(0), index(), {"vib": 2}, luck=0.1)
    table = compare(heads, {"test_accuracy": measure}).set_index(["a", "b"])
    win, loss = table.loc["vib", "mle"], table.loc["mle", "vib"]
    assert (win["p"], win["p_holm"], win["n_a"], loss["p"]) == (1 / 252, 12 / 252, 5, 1)
    assert 0 < win["low"] < win["difference"] < win["high"] == -loss["low"]


def notes(heads, winners, deciding="fgs"):
    heads, measure = study(np.random.default_rng(0), heads)
    heads["selected"] = heads["setting"].isin(["mle", *winners])
    to_add, *others = caveats(heads, compare(heads, {"test_accuracy": measure}), [], deciding)
    assert "Add `nearest: {kind: distance, norm: linf}`" in to_add
    return " ".join(others)


def test_caveats_speak_only_when_they_apply():
    one_knob = index().assign(**{"lambda": lambda rows: rows["lambda"] * rows["beta"]})
    middle = ["vib-beta2", "vceb-rho2", "svib-beta2-lambda1"]
    assert notes(one_knob, middle) == notes(index(), middle) == ""
    assert notes(one_knob, middle, None).startswith("Clean accuracy selected the settings")
    assert notes(one_knob, ["vib-beta3", *middle[1:]]).endswith("may do better: VIB beta 3.")
    assert "Too few seeds" in notes(index(seeds=3), middle)
    assert "unequal (VIB 2, VCEB 3, SVIB 3)" in notes(index(vib={"beta": [1, 2]}), middle)


def under_fgs_and_cw(fooled, masked=()):
    """The verdicts, if FGS fools the objectives in `fooled` and CW comes nearest on SVIB."""
    heads, _ = study(np.random.default_rng(0), index())
    cells = heads[["head", "objective"]].merge(pd.DataFrame({"example": range(900)}), how="cross")
    clean = cells.assign(label=0, prediction=0, confidence=1.0, log_likelihood=0.0, split="test")
    clean = clean[clean["head"].isin(heads["head"][heads["selected"]])]
    both = {"clean_prediction": 0, "from_paper": True, "access": "one_step", "queries": np.nan}
    fgs = {"attack": "fgs_1", "family": "fgs", "norm": "linf", "budget": 1, "distance": 1}
    cw = {"attack": "cw", "family": "cw", "norm": "l2", "budget": np.inf, "target": 1}
    distance = clean["objective"].map({"mle": 2, "vib": 3, "vceb": 3, "svib": 1})
    parts = [
        clean.assign(**both, **fgs, prediction=clean["objective"].isin(fooled).astype(int)),
        clean.assign(**both, **cw, distance=distance, prediction=1),
    ]
    records = pd.concat(parts).reset_index()
    found = Study(heads, scores_of(clean, records), records, Comparisons(), masked=masked)
    return verdicts(found.findings(found.measures[:4]), found.measures, by_attack(records, "test"))


def test_matching_its_rivals_is_not_claimed_under_cw():
    _, matches, beats = under_fgs_and_cw(())
    assert {part["measure"] for part in matches["paper"]["parts"]} == {"fgs_1_accuracy"}
    assert (matches["paper"]["verdict"], beats["paper"]["verdict"]) == ("supported", "contradicted")


@pytest.mark.parametrize(
    ("fooled", "masked", "expected"),
    [
        ("mle", [], "supported"),
        ("mle", ["vib"], "inconclusive"),
        ("mle", ["mle"], "supported"),
        ("vib", ["vib"], "contradicted"),
        ("vib", ["mle"], "inconclusive"),
    ],
)
def test_no_verdict_rests_on_an_attack_that_failed_its_checks(fooled, masked, expected):
    part = under_fgs_and_cw([fooled], masked)[2]["paper"]["parts"][0]
    assert (part["verdict"], "withheld" in part) == (expected, expected == "inconclusive")
