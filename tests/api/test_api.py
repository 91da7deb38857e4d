"""The Python API, against `torch.distributions`, closed forms and the built-in objectives."""

import numpy as np
import pytest
import torch
from builders import DEFAULTS, blobs
from torch import nn
from torch.distributions import Categorical, Normal, kl_divergence
from torch.nn import functional as F
from torch.testing import assert_close

import svib

DATA = blobs(120, dtype=torch.float32)
X, Y = DATA.features, DATA.labels
TRAIN = {"epochs": 4, "batch_size": 16, "lr": 0.01}
VIB = {"seeds": [0], "vib": {"beta": 0.1}}


def trained(grid=VIB, inputs=X, labels=Y, **options):
    return svib.train_heads(inputs, labels, grid, **{"train": TRAIN, "device": "cpu"} | options)


@pytest.fixture(scope="module")
def heads():
    return trained()


@pytest.mark.parametrize("variance", ["unit", "learned"])
@pytest.mark.parametrize("classes", [None, 3])
def test_the_layer_and_the_loss_are_the_papers(variance, classes):
    torch.manual_seed(0)
    layer = svib.Bottleneck(12, 3, variance=variance, classes=classes)
    encoder = Normal(layer.mean(X), F.softplus(layer.scale(X)) if layer.scale else 1)
    latent, rate = layer(X, Y)
    marginal = Normal(layer.class_means(Y) if classes else 0, 1)
    assert_close(rate, kl_divergence(encoder, marginal).sum(1))
    assert float(((latent - encoder.mean) / encoder.stddev).detach().std()) == pytest.approx(
        1, abs=0.15
    )
    assert_close(layer.eval()(X)[0], encoder.mean)
    theirs = (
        F.cross_entropy(latent, Y) + (0.3 * rate - 2 * Categorical(logits=latent).entropy()).mean()
    )
    assert_close(svib.bottleneck_loss(latent, Y, rate, beta=0.3, lambda_=2), theirs)


@pytest.mark.parametrize("width", [16, 300])
@pytest.mark.parametrize("marginal", ["standard", "class", None])
def test_an_objective_of_ones_own_trains_like_the_built_in_one(marginal, width):
    def mine(step, weight):
        scale = 1 if marginal != "class" else np.exp(-weight) * (step.progress > 0) / weight
        return F.cross_entropy(step.logits, step.labels) + weight * scale * step.rate.mean()

    twin = {"standard": "vib-beta0.5", "class": "vceb-rho0.5", None: "mle"}[marginal]
    grid = {"seeds": [3], "vib": {"beta": 0.5}, "vceb": {"rho": 0.5}}
    grid["mine"] = {"weight": [0.5, 2], "marginal": marginal}
    both = trained(grid, plugins={"mine": mine}, head={"hidden": width, "latent": width})
    ours, theirs = (both.classifier(f"{name}-seed3")(X) for name in ("mine-weight0.5", twin))
    assert_close(ours, theirs, atol=2e-2, rtol=1e-2)
    assert list(both.table["weight"].dropna()) == [0.5, 2]


def test_accuracy_is_that_of_each_classifier(heads):
    for name, accuracy in heads.accuracy(X.numpy(), list(Y.numpy())).items():
        assert accuracy == pytest.approx(
            float((heads.classifier(name)(X).argmax(1) == Y).double().mean())
        )
        assert accuracy > 0.8


@pytest.mark.parametrize("norm", ["linf", "l2"])
@pytest.mark.parametrize("offset", [0, 1000])
def test_features_are_attacked_without_bounds_and_within_the_budget(norm, offset):
    """On a linear head of two classes, the exact answer is known."""
    x, y = X[Y < 2], Y[Y < 2]
    centred = nn.Linear(12, 12).requires_grad_(False)
    centred.weight.copy_(torch.eye(12))
    centred.bias.fill_(-offset)
    linear = trained(VIB, x + offset, y, head={"hidden": []}, backbone=centred).only("mle-seed0")
    gap = linear.classifier("mle-seed0")(inputs := (x + offset).requires_grad_()) @ torch.tensor(
        [-1.0, 1]
    )
    normal = torch.autograd.grad(gap[0], inputs)[0][0]
    distance = (gap.detach() * (2 * y - 1) / normal.norm(1 if norm == "linf" else 2)).numpy()
    epsilon = float(np.sort(distance)[39:41].mean())
    attacks = {kind: {"epsilon": epsilon, "norm": norm} for kind in ("fgs", "pgd")}
    records = linear.attack(x + offset, y, attacks).query("access != 'transfer'")
    assert list(records["robust"]) == list(distance > epsilon) * 2
    assert records["distance"].max() <= epsilon * (1 + 1e-6)


def test_a_module_is_a_backbone_for_images_and_stays_the_users():
    torch.manual_seed(0)
    module = nn.Sequential(nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4))
    pixels = np.random.default_rng(0).integers(0, 256, (120, 5, 5, 3), np.uint8)
    on_images = trained(inputs=pixels, backbone=module)
    assert module.training
    assert all(weight.requires_grad for weight in module.parameters())
    floats = torch.tensor(pixels).permute(0, 3, 1, 2) / 255
    assert on_images.predict(floats).equals(on_images.predict(pixels))
    found = on_images.attack(floats, Y, {"fgs": {"epsilon": 0.5, "keep": 120}})["pixels"].dropna()
    assert (np.min(list(found)), np.max(list(found))) == (0, 1)


def test_an_attack_of_ones_own_edits_texts_within_its_budget():
    def shout(model, inputs, labels, epsilon, more=0):
        return [text + "!" * int(epsilon + more) for text in inputs]

    texts = [f"{word} film {number}" for number in range(20) for word in ("awful", "lovely")]
    heads = trained(inputs=texts, labels=[0, 1] * 20, backbone=DEFAULTS["reviews"].backbone.model)
    attack = {"shout": {"epsilon": [1, 3], "norm": "edits"}}
    records = heads.attack(texts, [0, 1] * 20, attack, plugins={"shout": shout})
    direct = records[records["attack"] == "shout_3"].dropna(subset="distance")
    assert list(direct["text"]) == [f"{texts[row]}!!!" for row in direct["example"]] != []
    attack["shout"]["options"] = {"more": 1}
    with pytest.raises(svib.UserError, match="at distance 2, over its budget of 1"):
        heads.attack(texts, [0, 1] * 20, attack, plugins={"shout": shout})


def own(name="mine", loss=lambda step, **knobs: step.cross_entropy, **keys):
    return lambda heads: trained({"seeds": 0, name: keys}, plugins={name: loss})


def attacking(plugin=None, **attacks):
    return lambda heads: heads.attack(X, Y, attacks, plugins={"mine": plugin})


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda heads: trained(labels=Y[1:]), "labels should be 120 whole numbers"),
        (lambda heads: trained(labels=Y * 0), "only one class"),
        (lambda heads: trained(inputs=X / 0), r"inputs\[0\] is not finite"),
        (lambda heads: trained(inputs=X.view(120, 3, 2, 2)), "floats from 0 to 1"),
        (lambda heads: trained(inputs=["a"] * 120), "name a backbone"),
        (lambda heads: trained({"seeds": 0, "vbi": {"beta": 1}}), "grid.vbi: .*did you mean vib"),
        (lambda heads: heads.predict(X[:, :5]), "read 12 features, and these inputs give 5"),
        (lambda heads: heads.only("mle"), "no trained head is named mle"),
        (lambda heads: heads.attack(X, Y + 1, {"fgs": {"epsilon": 1}}), "classes from 0 to 2"),
        (attacking(cw={"target": 1}), "attacks.cw: attacks image, but the data is features"),
        (attacking(pgd={"eps": 1}), "attacks.pgd.eps: unknown key"),
        (attacking(lambda *given: given[1][0], mine={"epsilon": 1}), "should return a tensor"),
        (attacking(lambda *given: given[1] + 2, mine={"epsilon": 1}), "over its budget of 1"),
        (own("vib", beta=1), "grid.vib: is built in, and a plugin too"),
        (own(seed=1), "grid.mine.seed: clashes with a column"),
        (own(marginal="normal"), "marginal: should be standard or class"),
        (own(loss=lambda step: step.logits), "a value for each example"),
        (own(loss=lambda step: step.entropy.detach()), "has no gradient"),
    ],
)
def test_a_bad_call_says_why(heads, call, message):
    with pytest.raises(svib.UserError, match=message):
        call(heads)
