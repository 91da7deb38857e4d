"""Frozen backbones against the stock models that they were made from."""

import copy
import pickle
import platform
from types import SimpleNamespace

import pytest
import timm
import torch
import transformers
from builders import unsettled
from torch import nn
from torch.testing import assert_close

from svib.bench.models import random_bert
from svib.models.backbones.folding import fold
from svib.models.backbones.image import ImageBackbone
from svib.models.backbones.packed import PackedConv, pack, row_gradient
from svib.models.backbones.text import TextBackbone
from svib.numerics import onednn

FAMILIES = ["resnet", "efficientnet", "byobnet", "nfnet", "convnext", "vit"]


def with_gradient(model, pixels):
    pixels = pixels.clone().requires_grad_()
    features = model(pixels)
    return features, *torch.autograd.grad(features.square().sum(), pixels)


def assert_near(ours, exact):
    for mine, theirs in zip(ours, exact, strict=True):
        assert (mine - theirs).norm() < 1e-4 * theirs.norm()


@pytest.mark.parametrize("portable", [False, True])
@pytest.mark.parametrize("family", FAMILIES)
def test_features_and_gradients_are_the_stock_models(family, portable):
    torch.manual_seed(0)
    stock = ImageBackbone(unsettled(timm.create_model(f"test_{family}")))
    frozen, pixels = copy.deepcopy(stock).freeze(portable), torch.rand(2, 3, 160, 160)
    exact = with_gradient(stock.double().eval(), pixels.double())
    assert_near(with_gradient(frozen, pixels), exact)
    assert_near([frozen(pixels)], exact[:1])
    assert not any(isinstance(layer, nn.BatchNorm2d) for layer in frozen.modules())
    assert not any(weight.requires_grad for weight in frozen.parameters())


@pytest.mark.parametrize("seed", range(20))
def test_any_convolution_has_the_stock_gradient_on_any_rows(seed):
    torch.manual_seed(seed)
    kernel, stride, padding, dilation = (
        torch.randint(low, high, (2,)).tolist() for low, high in ((1, 5), (1, 3), (0, 4), (1, 3))
    )
    stock = nn.Conv2d(6, 4, kernel, stride if seed % 2 else 1, padding, dilation, 1 + seed % 3 // 2)
    packed = PackedConv(copy.deepcopy(stock).requires_grad_(False), relu=True)
    images, wanted = torch.randn(5, 6, 11, 9, requires_grad=True), torch.rand(5) < seed / 20
    ours = row_gradient(packed(images)[wanted].square().sum(), images, wanted)
    assert_close(ours, torch.autograd.grad(stock(images).relu()[wanted].square().sum(), images)[0])


class Tangled(nn.Module):
    """One convolution has two readers, and one ReLU runs twice."""

    def __init__(self, kind):
        super().__init__()
        second = nn.Conv2d(3, 3, 1)
        self.alias = second if kind == "aliased" else None
        self.first, self.second = nn.Conv2d(3, 3, 3), second
        self.one, self.two, self.relu = nn.BatchNorm2d(3), nn.BatchNorm2d(3), nn.ReLU()
        self.branches = kind == "branches"

    def forward(self, pixels):
        if self.branches and pixels.min() < 0:
            return pixels
        shared = self.first(pixels)
        return self.relu(self.two(self.second(self.relu(self.one(shared) + shared))))


@pytest.mark.parametrize("kind", ["plain", "branches", "aliased"])
def test_only_what_is_safe_is_folded(kind):
    torch.manual_seed(0)
    stock, pixels = unsettled(Tangled(kind)).requires_grad_(False), torch.rand(2, 3, 8, 8)
    folded = copy.deepcopy(stock)
    pack(folded, fold(folded, relu=True))
    assert_close(folded(pixels), stock(pixels))
    assert isinstance(folded.two, nn.BatchNorm2d) == (kind != "plain")


def test_a_frozen_backbone_can_be_copied_after_use_and_a_portable_one_differentiated_twice():
    torch.manual_seed(0)
    model, pixels = unsettled(timm.create_model("test_resnet")), torch.rand(2, 3, 32, 32)
    frozen, portable = (ImageBackbone(copy.deepcopy(model), 32).freeze(p) for p in (False, True))
    features = frozen(pixels)
    assert pickle.loads(pickle.dumps(frozen))(pixels).equal(features)
    gradient = torch.func.grad(lambda x: portable(x).square().sum())
    assert torch.func.grad(lambda x: gradient(x).square().sum())(pixels).any()


@pytest.mark.parametrize(
    "config",
    [
        transformers.BertConfig(hidden_size=48, num_hidden_layers=2, intermediate_size=64),
        transformers.BertConfig(hidden_size=36, num_hidden_layers=1, hidden_act="gelu_new"),
        transformers.DistilBertConfig(dim=48, n_layers=2, n_heads=3, hidden_dim=64),
        transformers.RobertaConfig(hidden_size=24, num_hidden_layers=1, pad_token_id=0),
        transformers.AlbertConfig(hidden_size=64, num_hidden_layers=2, intermediate_size=64),
    ],
    ids=lambda config: config.model_type,
)
def test_text_features_are_the_stock_models(config):
    batch = ["a dull film", "", "a great , moving and superb plot " * 5]
    tokenizer = random_bert("tiny", batch)[1]
    config.update({"initializer_range": 0.2, "vocab_size": len(tokenizer)})
    stock = unsettled(transformers.AutoModel.from_config(config))
    output = stock(
        **tokenizer(batch, padding=True, return_tensors="pt", return_token_type_ids=False)
    )
    expected = output.get("pooler_output", output.last_hidden_state[:, 0])
    backbone = TextBackbone(stock, tokenizer, 64)
    if config.model_type in ("bert", "distilbert"):  # Fine-tuning has another last layer.
        for layer in backbone.train().modules():
            if isinstance(layer, nn.Dropout):
                layer.p = 0.0
        assert_close(backbone(batch), expected, atol=2e-5, rtol=0)
    assert_close(backbone.freeze()(batch), expected, atol=2e-5, rtol=0)


PRIVATE = [
    *("_linear_pointwise", "_reorder_linear_weight"),
    *("_convolution_pointwise", "_reorder_convolution_weight"),
]


@pytest.mark.parametrize("fault", ["gone", "wrong"])
@pytest.mark.parametrize("operator", PRIVATE)
def test_a_private_operator_that_is_gone_or_wrong_is_not_used(
    monkeypatch, request, operator, fault
):
    if not onednn.is_sound():
        pytest.skip("this CPU has no use for them")
    operators = {name: getattr(onednn.ops, name) for name in PRIVATE}
    real = operators.pop(operator)
    if fault == "wrong":
        operators[operator] = lambda first, *others: real(2 * first, *others)
    monkeypatch.setattr(onednn, "ops", SimpleNamespace(**operators))
    onednn.is_sound.cache_clear()
    request.addfinalizer(onednn.is_sound.cache_clear)
    torch.manual_seed(0)
    stock, pixels = ImageBackbone(timm.create_model("test_vit")).eval(), torch.rand(2, 3, 160, 160)
    assert_near([copy.deepcopy(stock).freeze()(pixels)], [stock(pixels)])
    assert not onednn.is_sound()


@pytest.mark.skipif(platform.machine() != "x86_64", reason="needs an x86 CPU")
def test_this_pytorch_has_the_private_operators():
    assert onednn.is_sound()
