"""Verdicts on simulated studies, where the truth is known."""

import numpy as np
import pandas as pd
import pytest
from builders import grid
from scipy.special import expit

from svib.evaluation.attack_records import by_attack
from svib.evaluation.caveats import caveats
from svib.evaluation.measures import Measure
from svib.evaluation.scores import Scores, scores_of
from svib.evaluation.selection import select
from svib.evaluation.significance import compare
from svib.evaluation.verdict import CLAIMS, Claim, judge, verdicts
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


def study(random, heads, gains=None, examples=300, luck=0.5, carry_over=1):
    """Each head has its own luck, which `carry_over` takes from validation to test data."""
    lucky = random.normal(0, luck, len(heads))
    skill = heads["objective"].map(gains or {}).fillna(0).to_numpy(float)

    def results(quality):
        ease = random.normal(0, 1, examples)
        return random.random((len(heads), examples)) < expit(quality[:, None] + ease)

    heads = heads.assign(val_balanced_accuracy=results(skill + lucky).mean(1))
    heads["selected"] = select(heads, None)
    return heads, Scores(
        pd.DataFrame(results(skill + carry_over * lucky), heads["head"], dtype=float)
    )


def verdict(claim, heads, *measures):
    return judge(claim, heads, dict(enumerate(measures)))["verdict"]


@pytest.mark.parametrize(
    ("heads", "pair", "carry_over"),
    [
        (index(), ("svib", "mle"), 1),
        (index(svib={"beta": [1, 2, 3, 4], "lambda": [1, 2, 3]}), ("svib", "mle"), 1),
        (index(), ("mle", "svib"), -1),
    ],
    ids=["default grid", "twelve settings against one", "selection that hurts the rival"],
)
@pytest.mark.slow
def test_with_no_true_difference_at_most_one_study_in_twenty_finds_support(
    heads, pair, carry_over, monkeypatch
):
    # One pair on one measure is the easiest claim to support: the paper's need several.
    monkeypatch.setattr("svib.evaluation.bootstrap.RESAMPLES", 400)
    claim, random = Claim("better", (pair,)), np.random.default_rng(0)
    supported = naive = 0
    for _ in range(300):
        chosen, measure = study(random, heads, carry_over=carry_over)
        result = judge(claim, chosen, {"accuracy": measure})
        supported += result["verdict"] == "supported"
        settings = chosen.groupby("objective")["setting"].nunique()[list(pair)].max()
        naive += result["parts"][0]["p_for"] / settings < 0.05
    print(f"supported in {supported} of 300; a test that ignores selection, in {naive}")
    assert supported <= 15 < naive


@pytest.mark.parametrize(
    ("gains", "expected"),
    [
        ({"svib": 2, "vib": 1, "vceb": 1}, ["supported", "supported", "supported"]),
        ({"svib": -2, "vib": -1, "vceb": -1}, ["contradicted", "contradicted", "contradicted"]),
        ({"svib": 1, "vib": 1}, ["inconclusive", "inconclusive", "inconclusive"]),
    ],
)
def test_clear_differences_get_their_verdicts(gains, expected):
    heads, measure = study(np.random.default_rng(0), index(), gains, luck=0.1)
    assert [verdict(claim, heads, measure) for claim in CLAIMS] == expected


def constant(heads, value, examples, quantity="accuracy"):
    values = np.array(heads["objective"].map(value))[:, None].repeat(examples, 1)
    return Scores(pd.DataFrame(values, heads["head"]), Measure(quantity))


def test_a_tie_shows_equal_robustness_only_on_enough_examples():
    heads, _ = study(np.random.default_rng(0), index())
    assert verdict(AS_ROBUST, heads, constant(heads, lambda _: 0.0, 40)) == "inconclusive"
    assert verdict(AS_ROBUST, heads, constant(heads, lambda _: 0.0, 200)) == "supported"
    assert verdict(BEAT_MLE, heads, constant(heads, lambda _: 0.0, 200)) == "inconclusive"


def test_a_claim_needs_every_measure_and_falls_with_one():
    heads, _ = study(np.random.default_rng(0), index())
    won = constant(heads, lambda name: 1.0 if name == "mle" else np.inf, 9, "distance")
    tied = constant(heads, lambda _: np.inf, 9, "distance")
    lost = constant(heads, lambda name: float(name == "mle"), 9)
    assert verdict(BEAT_MLE, heads, won) == "supported"
    assert verdict(BEAT_MLE, heads, won, tied) == "inconclusive"
    assert verdict(BEAT_MLE, heads, won, lost) == "contradicted"
    assert verdict(BEAT_MLE, heads) == "inconclusive"


def test_a_missing_objective_leaves_its_claims_open():
    heads, measure = study(np.random.default_rng(0), index(), {"svib": 3}, luck=0.1)
    assert verdict(ACCURATE, heads[heads["objective"] != "vceb"], measure) == "inconclusive"


def test_a_lead_on_a_handful_of_examples_is_not_support():
    heads, _ = study(np.random.default_rng(0), index())
    measure = constant(heads, lambda _: 0.0, 40)
    measure.values.loc[(heads["objective"] != "mle").to_numpy(), 0] = 1
    result = judge(BEAT_MLE, heads, {"accuracy": measure})
    assert all(part["p_for"] < 0.05 for part in result["parts"])
    assert result["verdict"] == "inconclusive"


def test_comparisons_test_the_selected_settings_both_ways():
    heads, measure = study(np.random.default_rng(0), index(), {"vib": 2}, luck=0.1)
    table = compare(heads, {"test_accuracy": measure}).set_index(["a", "b"])
    win, loss = table.loc["vib", "mle"], table.loc["mle", "vib"]
    assert (win["p"], win["p_holm"], win["n_a"], loss["p"]) == (1 / 252, 12 / 252, 5, 1)
    assert 0 < win["low"] < win["difference"] < win["high"] == -loss["low"]


def notes(heads, winners, deciding="fgs"):
    heads, measure = study(np.random.default_rng(0), heads)
    heads["selected"] = heads["setting"].isin(["mle", *winners])
    claims = [
        dict.fromkeys(["paper", "worst_case"], judge(c, heads, {"m": measure})) for c in CLAIMS
    ]
    return " ".join(
        caveats(heads, compare(heads, {"test_accuracy": measure}), claims, [], deciding)
    )


def test_caveats_speak_only_when_they_apply():
    one_knob = index().assign(**{"lambda": lambda rows: rows["lambda"] * rows["beta"]})
    middle = ["vib-beta2", "vceb-rho2", "svib-beta2-lambda1"]
    assert notes(one_knob, middle) == notes(index(), middle) == ""
    assert notes(one_knob, middle, None).startswith("Clean accuracy selected the settings")
    assert notes(one_knob, ["vib-beta3", *middle[1:]]).endswith("may do better: VIB beta 3.")
    assert notes(index(seeds=3), middle).count("Too few seeds") == 2
    assert "unequal (VIB 2, VCEB 3, SVIB 3)" in notes(index(vib={"beta": [1, 2]}), middle)


@pytest.mark.parametrize(
    ("loss", "examples", "expected"),
    [
        (0.01, 4000, "supported"),
        (0.019, 4000, "inconclusive"),
        (0.05, 4000, "contradicted"),
        (0.01, 100, "inconclusive"),
        (0.2, 100, "contradicted"),
    ],
)
def test_the_tolerance_holds_on_both_sides(loss, examples, expected):
    heads, _ = study(np.random.default_rng(0), index())
    measure = constant(heads, lambda _: 1.0, examples)
    measure.values.loc[(heads["objective"] == "svib").to_numpy(), : loss * examples - 0.5] = 0
    assert verdict(AS_ROBUST, heads, measure) == expected


def test_a_sure_loss_within_the_tolerance_contradicts_nothing_on_few_examples():
    heads, _ = study(np.random.default_rng(0), index())
    measure = constant(heads, lambda name: 0.49 if name == "svib" else 0.5, 100)
    assert verdict(AS_ROBUST, heads, measure) == "inconclusive"


def test_matching_its_rivals_is_not_claimed_under_cw():
    heads, _ = study(np.random.default_rng(0), index())
    cells = heads[["head", "objective"]].merge(pd.DataFrame({"example": range(200)}), how="cross")
    clean = cells.assign(label=0, prediction=0, confidence=1.0, log_likelihood=0.0, split="test")
    both = {"clean_prediction": 0, "from_paper": True, "access": "one_step", "queries": np.nan}
    fgs = {"attack": "fgs_1", "family": "fgs", "norm": "linf", "budget": 1, "distance": 1}
    cw = {"attack": "cw", "family": "cw", "norm": "l2", "budget": np.inf, "target": 1}
    distance = cells["objective"].map({"mle": 2, "vib": 3, "vceb": 3, "svib": 1})
    records = pd.concat(
        [clean.assign(**both, **fgs), clean.assign(**both, **cw, distance=distance, prediction=1)]
    ).reset_index()
    _, matches, beats = verdicts(heads, scores_of(clean, records), by_attack(records, "test"))
    assert {part["measure"] for part in matches["paper"]["parts"]} == {"fgs accuracy"}
    assert (matches["paper"]["verdict"], beats["paper"]["verdict"]) == ("supported", "contradicted")


@pytest.mark.parametrize(
    ("gain", "masked", "expected"),
    [
        (2, [], "supported"),
        (2, ["svib"], "inconclusive"),
        (2, ["mle"], "inconclusive"),
        (2, ["vib"], "supported"),
        (-2, ["svib"], "contradicted"),
        (-2, ["mle"], "inconclusive"),
    ],
)
def test_no_verdict_rests_on_an_attack_that_failed_its_checks(gain, masked, expected):
    heads, measure = study(np.random.default_rng(0), index(), {"svib": gain}, luck=0.1)
    (part,) = judge(Claim("better", (("svib", "mle"),)), heads, {"m": measure}, masked)["parts"]
    assert (part["verdict"], "withheld" in part) == (expected, expected == "inconclusive")
