"""On a CPU, a result has the same bits whatever else is computed with it."""

import platform

import numpy as np
import pytest
import torch
from builders import EVERY_OBJECTIVE, Pixels, blobs, grid, kind_of, library, trained_heads

from svib.attacks.evaluator import attack_heads
from svib.attacks.image.cw import CarliniWagner
from svib.attacks.image.fgs import Fgs
from svib.attacks.image.pgd import Pgd
from svib.attacks.text.deepwordbug import DeepWordBug
from svib.attacks.text.pwws import Pwws
from svib.core.arrays import pack
from svib.models.backbones.base import raw_inputs
from svib.models.classifier import Classifiers
from svib.models.stored import head_bytes
from svib.numerics.invariance import softplus
from svib.training.config import HeadConfig, TrainConfig
from svib.training.loop import train_grid

pytestmark = pytest.mark.slow
pytestmark = pytest.mark.skipif(
    platform.machine() not in ("x86_64", "AMD64"), reason="the guarantee rests on MKL and oneDNN"
)
ALL = {"examples": 5, "heads": "all"}


@pytest.fixture(params=[1, 2, 6], ids=lambda count: f"{count} threads")
def threads(request):
    torch.set_num_threads(request.param)
    yield
    torch.set_num_threads(1)


@pytest.mark.parametrize("case", range(9))
def test_a_head_has_the_same_weights_in_any_bank(threads, case):
    random = np.random.default_rng(case)
    width, hidden, latent, size = map(int, random.integers(3, [300, 70, 40, 40]))
    classes = int(random.integers(2, 12))
    if case >= 6:  # Wide layers take other routines.
        hidden, latent, classes = hidden + 260, latent + 260, classes + 250 * (case % 2)
    data = blobs(90, width, classes, torch.float32)
    shape = HeadConfig(hidden=hidden, latent=latent, variance=["unit", "learned"][case % 2])
    config = TrainConfig(epochs=2, batch_size=size, lr=1e-2, average=0.9 if case % 3 else None)

    def trained(heads):
        return {h.name: head_bytes(w) for h, w in train_grid(heads, data, shape, config)}

    heads = grid([0, 1], **EVERY_OBJECTIVE)
    together = trained(heads)
    for count in (1, 2, 5):
        some = trained([heads[i] for i in random.choice(len(heads), count, replace=False)])
        assert [name for name in some if some[name] != together[name]] == []


def test_an_image_has_the_same_features_and_gradient_in_any_batch(threads, inception, digits):
    def through(pixels):
        features = inception(pixels.requires_grad_())
        return features, *torch.autograd.grad(features.square().sum(), pixels)

    whole = through(raw_inputs(digits["test"][:19]))
    for count in (1, 2, 7):
        for part, expected in zip(
            through(raw_inputs(digits["test"][19 - count : 19])), whole, strict=True
        ):
            assert torch.equal(part, expected[-count:])


def test_a_text_has_the_same_features_in_any_batch(threads, tuned_bert, reviews):
    backbone, random = tuned_bert[0], np.random.default_rng(0)
    texts = [text[: random.integers(600)] for text in reviews["test"].values[:70]]
    whole = backbone(texts)
    for count in (1, 1, 1, 2, 3, 21):
        rows = random.choice(len(texts), count, replace=False)
        assert torch.equal(backbone([texts[row] for row in rows]), whole[rows])


def assert_alone_as_together(config, backbone, heads, examples):
    def results(names):
        classifiers = Classifiers(backbone, {name: heads[name] for name in names})
        found = attack_heads("a", config, classifiers, examples, "a", sources=["mle-seed0"])
        return {(v, h): pack(r) for v, variant in enumerate(found) for h, r in variant.items()}

    together = results(heads)
    for name in list(heads)[-2:]:
        assert [cell for cell, result in results([name]).items() if result != together[cell]] == []


IMAGE_ATTACKS = [
    Fgs(epsilon=[0.01, 0.1], **ALL),
    Pgd(epsilon=0.3, norm="l2", steps=3, restarts=1, **ALL),
    CarliniWagner(target=8, searches=2, steps=3, **ALL),
    library("Square", eps=0.05, n_queries=4),
]


@pytest.mark.parametrize("config", IMAGE_ATTACKS[:3], ids=kind_of)
def test_an_image_attack_finds_the_same_in_any_company(config, inception, inception_heads, digits):
    assert_alone_as_together(config, inception, inception_heads, digits["test"][:3])


@pytest.mark.parametrize("config", IMAGE_ATTACKS, ids=kind_of)
def test_so_does_one_on_heads_that_sample(threads, config, digits):
    heads = trained_heads(Pixels(784), digits["train"][:200], 10, 5, predict=3, variance="learned")
    assert_alone_as_together(config, Pixels(784), heads, digits["test"][:7])


@pytest.mark.parametrize("config", [DeepWordBug(**ALL), Pwws(**ALL)], ids=["bugs", "pwws"])
def test_a_text_attack_finds_the_same_in_any_company(config, tuned_bert, reviews):
    short = reviews["test"][np.argsort(list(map(len, reviews["test"].values)))[:3]]
    assert_alone_as_together(config, *tuned_bert, short)


def test_softplus_is_pytorchs_with_its_gradient():
    values = torch.tensor([-60, -20, -1, 0, 1e-3, 5, 90], dtype=torch.float64, requires_grad=True)
    ours, theirs = softplus(values), torch.nn.functional.softplus(values, threshold=500)
    torch.testing.assert_close(ours, theirs, rtol=1e-12, atol=0)
    gradients = [torch.autograd.grad(each.sum(), values) for each in (ours, theirs)]
    torch.testing.assert_close(*gradients, rtol=1e-12, atol=0)
