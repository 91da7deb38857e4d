"""Each masking check on real attacks: against a sound model, and one built to fool it."""

import numpy as np
import pandas as pd
import pytest
import torch
from builders import Pixels, library

from svib.attacks.image.fgs import Fgs
from svib.attacks.image.pgd import Pgd
from svib.attacks.in_memory import evaluate
from svib.attacks.probe import unbounded_attack
from svib.data.examples import Examples
from svib.evaluation.masking import masking_checks
from svib.models.classifier import Classifiers

# Grey images of class 0. Raising the mean pixel by 0.1 crosses the sound model's boundary.
IMAGES = np.random.default_rng(0).integers(120, 136, (20, 1, 4, 4), dtype=np.uint8)
EXAMPLES = Examples(np.arange(20), np.zeros(20, int), IMAGES)
SIZES = {"examples": 20, "heads": "all"}
ATTACKS = {
    "fgs": Fgs(epsilon=[0.2, 0.4], **SIZES),
    "pgd": Pgd(epsilon=[0.2, 0.4], steps=10, **SIZES),
    "square": library("Square", 20, eps=0.2, n_queries=300),
}
CHECKS = {
    "accuracy_falls_with_epsilon",
    "iterative_beats_one_step",
    "black_box_does_not_win",
    "transfer_does_not_win",
    "large_budget_breaks",
    "gradients_do_not_vanish",
}


class Signals(Pixels):
    """Functions of the mean pixel, each positive where the sound model errs."""

    def forward(self, pixels):
        lead = pixels.flatten(1).mean(1, keepdim=True) - 0.6
        step = (1e3 * lead).clamp(-1, 1)
        wave = torch.sin(lead * torch.pi / 0.22)
        return torch.cat([lead, step, wave], dim=1)


def head(signal, decoy=-9.0):
    """Class 1 follows one signal. Class 2 never wins, but can be the runner-up."""
    weight = torch.zeros(3, 3)
    weight[signal, 1] = 1
    return {"classifier_weight": weight, "classifier_bias": torch.tensor([0.0, 0.0, decoy])}


@pytest.fixture(scope="module")
def checks():
    heads = {
        "mle": head(0),
        "sound": head(0),
        "step": head(1),
        "wave": head(2),
        "decoy": head(0, -0.01),
    }
    heads["wave"]["classifier_weight"][0, 1] = 0.5  # So that it has a slope at the clean images.
    classifiers = Classifiers(Signals(3), heads)
    records = [
        evaluate(name, config, classifiers, EXAMPLES, name, ["mle"]).assign(split="test")
        for name, config in ATTACKS.items()
    ]
    records.append(
        evaluate("p", unbounded_attack(EXAMPLES), classifiers, EXAMPLES, "p").assign(split="probe")
    )
    table = pd.DataFrame(
        {"head": list(heads), "objective": list(heads), "selected": True, "seed": 0}
    )
    return pd.DataFrame(masking_checks(table, pd.concat(records))).set_index(["objective", "check"])


def test_a_sound_model_passes_every_check(checks):
    assert checks.loc["sound", "passed"].to_dict() == dict.fromkeys(CHECKS, True)


@pytest.mark.parametrize(
    ("model", "check", "detail"),
    [
        ("wave", "accuracy_falls_with_epsilon", "fgs_0.2 left"),
        ("decoy", "iterative_beats_one_step", "fgs_0.2 left 0% accuracy where pgd_0.2 left 100%"),
        ("step", "black_box_does_not_win", "where pgd_0.2 left 100%"),
        ("step", "transfer_does_not_win", "_transfer left 0%"),
        ("step", "large_budget_breaks", "left 100% accuracy"),
        ("step", "gradients_do_not_vanish", "at 100% of the clean inputs"),
    ],
)
def test_a_broken_model_trips_the_check(checks, model, check, detail):
    assert not checks.loc[(model, check), "passed"]
    assert detail in checks.loc[(model, check), "detail"]
