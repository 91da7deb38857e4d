import numpy as np
import pytest
import torch
from builders import EVERY_OBJECTIVE, Pixels, attacked, blobs, grid, kind_of, still_correct

import svib
from svib.attacks.image.cw import CarliniWagner
from svib.attacks.image.pgd import Pgd
from svib.attacks.text.deepwordbug import DeepWordBug
from svib.models.backbones.base import raw_inputs
from svib.models.bank import Bank
from svib.models.classifier import Classifiers
from svib.numerics.precision import SWITCHES, computing_in, current
from svib.training.config import HeadConfig, TrainConfig
from svib.training.loop import train_grid


def test_tf32_is_on_only_inside_its_block():
    switches = torch.backends.cuda.matmul, torch.backends.cudnn
    with computing_in("tf32"):
        with computing_in("float32"):
            assert not any(switch.allow_tf32 for switch in switches)
        assert all(switch.allow_tf32 for switch in switches)
    assert not any(switch.allow_tf32 for switch in switches)


def test_bfloat16_features_are_float32_tensors_near_the_exact_ones(inception, digits):
    pixels = raw_inputs(digits["test"][:2])
    with computing_in("bfloat16"):
        lower = inception(pixels)
    assert lower.dtype == torch.float32
    assert 1e-3 < (lower - inception(pixels)).norm() / lower.norm() < 0.2


@pytest.mark.parametrize("width", [12, 256])
def test_bfloat16_training_keeps_float32_weights_near_the_exact_ones(width):
    data, heads = blobs(64, width, 3, torch.float32), grid(**EVERY_OBJECTIVE)

    def logits(precision):
        config = TrainConfig(epochs=2, batch_size=16, lr=1e-3, precision=precision)
        trained = [weights for _, weights in train_grid(heads, data, HeadConfig(), config)]
        return Bank.stack(trained)(data.features)

    exact = logits("float32")
    assert 1e-5 < (logits("bfloat16") - exact).norm() / exact.norm() < 0.05


@pytest.mark.parametrize(
    "config",
    [
        CarliniWagner(target=1, searches=6, steps=100, examples=12, heads="all"),
        Pgd(epsilon=[0.02, 0.05], steps=5, examples=12, heads="all"),
    ],
    ids=kind_of,
)
def test_a_success_that_only_lower_precision_sees_is_no_robustness(linear, config):
    heads, examples, _ = linear
    weight = heads["linear"]["classifier_weight"]
    towards = weight[:, 1] - weight[:, 0]

    class Hopeful(Pixels):
        """In lower precision, the boundary seems nearer than it is."""

        def forward(self, pixels):
            error = 0.4 * towards / towards.square().sum() * (current() != "float32")
            return super().forward(pixels) + error

    classifiers = Classifiers(Hopeful(64), heads)
    exact = attacked(config, classifiers, examples)
    lower = attacked(config.model_copy(update={"precision": "bfloat16"}), classifiers, examples)
    assert (exact["prediction"] == 1).any()
    assert lower[["prediction", "distance"]].equals(exact[["prediction", "distance"]])


def test_a_word_search_never_takes_features_of_another_precision(tuned_bert, reviews):
    short = reviews["test"][np.argsort(list(map(len, reviews["test"].values)))[:3]]
    config = DeepWordBug(examples=3, heads="all")
    fresh, shared = {}, {}
    exact = attacked(config, Classifiers(*tuned_bert, feature_cache=fresh), short)
    lowered = config.model_copy(update={"precision": "bfloat16"})
    lower = attacked(lowered, Classifiers(*tuned_bert, feature_cache=shared), short)
    assert still_correct(lower).sum() <= still_correct(exact).sum() + 1
    assert attacked(config, Classifiers(*tuned_bert, feature_cache=shared), short).equals(exact)
    assert all(np.array_equal(shared[key], fresh[key]) for key in fresh)
    assert len(shared) > len(fresh)


CALLERS = {
    "older": "b.cuda.matmul.allow_tf32 = b.cudnn.allow_tf32 = True",
    "medium": "torch.set_float32_matmul_precision('medium')",
    "newer": "b.cuda.matmul.fp32_precision = 'tf32'; b.cudnn.conv.fp32_precision = 'ieee'",
    "every": "b.fp32_precision = 'tf32'",
}


def switches():
    found = [switch.fp32_precision for switch in (torch.backends, *SWITCHES)]
    for read in (torch.get_float32_matmul_precision, lambda: torch.backends.cudnn.allow_tf32):
        try:
            found.append(read())
        except RuntimeError:  # The two generations disagree.
            found.append(None)
    return found


@pytest.mark.parametrize("caller", CALLERS)
def test_the_api_computes_in_float32_and_leaves_the_callers_switches_alone(caller):
    def records():
        data, train = blobs(60, dtype=torch.float32), {"epochs": 2, "batch_size": 16}
        given = {"seeds": [0], "vib": {"beta": 0.1}}
        heads = svib.train_heads(data.features, data.labels, given, train=train)
        return heads.attack(data.features, data.labels, {"fgs": {"epsilon": 0.5}})

    expected = records()
    with computing_in("float32"):  # It undoes the caller's line.
        try:
            exec(CALLERS[caller], {"torch": torch, "b": torch.backends})
            before = switches()
            assert records().equals(expected)
            with computing_in("float32"):
                assert switches()[1:] == [*["ieee"] * 6, "highest", False]
            assert switches() == before
        finally:
            torch.backends.fp32_precision = "none"
