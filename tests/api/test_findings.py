"""Findings for heads in memory, where the truth is known from how the heads were made."""

import numpy as np
import pytest
import torch
from builders import grid

import svib
from svib.api.heads import Heads
from svib.models.backbones.plain import IdentityBackbone
from svib.objectives.index import index_of, index_rows

SEEDS, NEAREST = range(12), {"nearest": {"kind": "distance", "norm": "l2", "steps": 15}}
RANDOM = np.random.default_rng(0)
LABELS = np.arange(1500) % 3
FEATURES = (1.2 * RANDOM.normal(size=(3, 12))[LABELS] + RANDOM.normal(size=(1500, 12))).astype("f4")
TRAIN, VAL, TEST = (
    (FEATURES[rows], LABELS[rows]) for rows in np.split(np.arange(1500), [300, 450])
)


@pytest.fixture(scope="module")
def trained():
    grid = {"seeds": list(SEEDS), "vib": {"beta": [0.01, 0.1]}}
    train, head = {"epochs": 15, "batch_size": 50, "lr": 0.01}, {"hidden": [16], "latent": 8}
    return svib.train_heads(*TRAIN, grid, train=train, head=head)


def beside_mle(trained, change):
    """MLE's heads, and under the name of VIB the same ones after `change`."""
    specs = grid(SEEDS, vib={"beta": [1]})
    weights = {}
    for spec in specs:
        head = dict(trained._weights[f"mle-seed{spec.seed}"])
        weights[spec.name] = change(head) if spec.objective == "vib" else head
    return Heads(IdentityBackbone(), weights, index_of(index_rows(specs, ())), "features")


def times(head, layer, factor):
    return head | {name: head[name] * factor for name in (f"{layer}_weight", f"{layer}_bias")}


def faintly_sampling(head):
    """Unit noise on a latent that is a thousand times as large."""
    louder = times(head, "mean", 1000) | {"classifier_weight": head["classifier_weight"] / 1000}
    return louder | {"samples": torch.tensor(2)}


def in_steps(head, count=400, width=0.04):
    """A first layer that rounds the features, by pairs of steep ramps. It is flat between them."""
    edges, steep = (torch.arange(count) - count / 2 + 0.5) * width, 1e4
    spread = torch.eye(12).repeat_interleave(2 * count, dim=1)
    bias = torch.stack([-steep * edges, -steep * edges - 1], 1).flatten().repeat(12)
    rounded = (spread * torch.tensor([width, -width]).repeat(12 * count)).T
    lowest = torch.full((12,), -count / 2 * width)
    return head | {
        "hidden0_weight": steep * spread,
        "hidden0_bias": bias,
        "hidden1_weight": rounded @ head["hidden0_weight"],
        "hidden1_bias": lowest @ head["hidden0_weight"] + head["hidden0_bias"],
    }


def main_finding(heads, attacks=NEAREST, **options):
    return heads.findings(*TEST, attacks, validation=VAL, **options).iloc[0]


@pytest.mark.parametrize(
    "change",
    [
        lambda head: times(head, "classifier", 100),
        lambda head: times(head, "classifier", 0.01),
        faintly_sampling,
    ],
    ids=["times 100", "times 0.01", "tiny noise"],
)
def test_a_head_is_equivalent_to_itself(trained, change):
    finding = main_finding(beside_mle(trained, change))
    assert (finding["measure"], finding["outcome"]) == ("nearest_mean_distance", "equivalent")
    assert abs(finding["difference"]) < 0.005 * finding["mean_b"]
    assert (finding["seeds"], finding["examples"]) == (12, 120)


def test_masked_gradients_do_not_make_a_head_better(trained):
    heads = beside_mle(trained, in_steps)
    alone = heads.attack(
        *(part[:20] for part in TEST), {"nearest": NEAREST["nearest"] | {"cap": 5}}
    )
    found = alone["distance"].mask(alone["robust"], 5).groupby(alone["head"].str[:3]).mean()
    assert found["vib"] > 1.5 * found["mle"]  # Its own search is fooled.
    finding = main_finding(heads)
    assert (finding["outcome"], finding["withheld"]) == ("undecided", "audit")
    assert list(finding["doubts"]) == ["a"]


def test_a_head_that_leans_to_one_class_is_worse(trained):
    def leaning(head):
        return head | {"classifier_bias": head["classifier_bias"] + torch.tensor([12.0, 0, 0])}

    found = beside_mle(trained, leaning).findings(*TEST, NEAREST, validation=VAL)
    assert list(found["outcome"][found["main"]]) == ["worse", "worse"]


def test_a_low_cap_shows_no_equivalence(trained):
    finding = main_finding(
        beside_mle(trained, dict), {"nearest": NEAREST["nearest"] | {"cap": 0.05}}
    )
    assert (finding["outcome"], finding["withheld"]) == ("undecided", "cap")
    assert finding["needs"] == {"set": {"attacks.nearest.cap": 0.1}}


def test_pairs_and_margins_are_the_declared_ones(trained):
    heads = trained.only(trained.table.index[trained.table["beta"] != 0.01])
    declared = {"pairs": [["mle", "vib"]], "margins": {"test_accuracy": "5%"}}
    finding = heads.findings(*TEST, comparisons=declared).iloc[0]
    accuracy = heads.accuracy(*TEST).groupby(heads.table["objective"]).mean()
    assert list(finding[["a", "b", "margin", "outcome"]]) == ["mle", "vib", 0.05, "equivalent"]
    assert finding["difference"] == pytest.approx(accuracy["mle"] - accuracy["vib"])


@pytest.mark.parametrize(
    ("keep", "options", "message"),
    [
        ("", {}, "vib has 2 settings; choose one on validation data"),
        ("mle", {}, "needs two objectives"),
        ("mle|0.1-", {"attacks": NEAREST}, "cap: auto needs validation data"),
        ("mle|0.1-", {"comparisons": {"pairs": [["vib", "mel"]]}}, "did you mean mle"),
        ("mle|0.1-", {"comparisons": {"pairs": ["vib", "mle"]}}, "should list pairs"),
        ("mle|0.1-", {"comparisons": {"pairs": [["vib", "vib"]]}}, "vib with itself"),
        (
            "mle|0.1-",
            {"comparisons": {"margins": {"accuracy": 0.01}}},
            "did you mean test_accuracy",
        ),
        (
            "mle|0.1-",
            {"comparisons": {"margins": {"test_accuracy": 1}}},
            "write 0.01 for one point",
        ),
        ("mle|0.1-", {"comparisons": {"margins": {"test_accuracy": 0}}}, "above 0"),
    ],
)
def test_what_cannot_give_a_finding_says_why(trained, keep, options, message):
    heads = trained.only(trained.table.index[trained.table.index.str.contains(keep)])
    with pytest.raises(svib.UserError, match=message):
        heads.findings(*TEST, **options)
