import copy

import numpy as np
import pytest
import timm
import torch
from builders import texts
from torch import nn
from torch.nn import functional as F
from torch.testing import assert_close
from transformers import AutoConfig, AutoModel

from svib.bench.models import random_bert
from svib.core.errors import UserError
from svib.data.examples import Examples
from svib.models.backbones.base import raw_inputs
from svib.models.backbones.config import FinetuneConfig, MiroConfig
from svib.models.backbones.image import ImageBackbone
from svib.models.backbones.text import TextBackbone
from svib.training.finetuning.loop import _balanced_accuracy, augmented, finetune
from svib.training.finetuning.tuner import Tuner

REVIEWS = texts(
    ["dull", "a great and moving plot, well told", "an awful film", "superb"], [0, 1] * 2
)
BLOCKS = ["maxpool", "layer1", "layer2", "layer3", "layer4"]


def resnet():
    torch.manual_seed(0)
    return ImageBackbone(timm.create_model("test_resnet", zero_init_last=False), 32)


def encoder(kind):
    _, tokenizer = random_bert("tiny", REVIEWS.values)
    sizes = {"hidden_size": 32, "num_hidden_layers": 3, "num_attention_heads": 2}
    config = AutoConfig.for_model(kind, vocab_size=len(tokenizer), pad_token_id=0, **sizes)
    return TextBackbone(AutoModel.from_config(config), tokenizer, 32)


def plan(weight, layers=None, **options):
    return FinetuneConfig(miro=MiroConfig(weight=weight, layers=layers), **{"lr": 3e-3} | options)


@pytest.fixture(params=["image", "text"])
def subject(request, digits):
    if request.param == "text":
        return encoder("bert"), REVIEWS, 2
    return resnet(), digits["train"][:20], 10


def moved(backbone, examples, classes, weight=0.3):
    """After a few steps, without dropout."""
    inputs, labels = raw_inputs(examples), torch.tensor(examples.labels)
    tuner = Tuner(backbone, classes, plan(weight), inputs[:1])
    for _ in range(3):
        tuner.step(inputs, labels)
    tuner.model.eval()
    return tuner, inputs, labels


def formula(tuner, layers):
    """`layers` has the pretrained and the tuned output of each, with channels last."""
    variances = [torch.log1p(raw.exp()) + 1e-5 for raw in tuner.miro.raw_variances]
    pairs = zip(layers, variances, strict=True)
    return sum(0.5 * ((f - f0) ** 2 / v + v.log()).mean() for (f0, f), v in pairs)


def test_the_term_of_a_resnet_is_its_formula(digits):
    pretrained = resnet().eval()
    tuner, pixels, labels = moved(resnet(), digits["train"][:20], 10)

    def blocks(backbone):
        model = backbone.model
        x = (F.interpolate(pixels, 32, mode="bilinear") - backbone.mean) / backbone.std
        x = model.act1(model.bn1(model.conv1(x)))
        return [(x := getattr(model, name)(x)).permute(0, 2, 3, 1) for name in BLOCKS]

    plain, whole = tuner.losses(pixels, labels)
    assert_close(plain, F.cross_entropy(tuner.model(pixels), labels))
    layers = zip(blocks(pretrained), blocks(tuner.backbone), strict=True)
    assert_close(whole, plain + 0.3 * formula(tuner, layers), rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("kind", ["bert", "distilbert", "electra"])
def test_the_term_of_an_encoder_is_its_formula_on_texts_without_padding(kind):
    pretrained = copy.deepcopy(backbone := encoder(kind)).eval()
    tuner, inputs, labels = moved(backbone, REVIEWS, 2)

    def states(backbone):
        each = [backbone.tokenize.inner(text, return_tensors="pt")["input_ids"] for text in inputs]
        alone = [backbone.model(ids, output_hidden_states=True) for ids in each]
        *body, last = zip(*(output.hidden_states for output in alone), strict=True)
        pooled = [torch.cat([output.pooler_output for output in alone])] if kind == "bert" else []
        first = torch.cat([states[:, 0] for states in last])
        return [*(torch.cat(layer, 1) for layer in body), first, *pooled]

    plain, whole = tuner.losses(inputs, labels)
    layers = zip(states(pretrained), states(backbone), strict=True)
    assert_close(whole, plain + 0.3 * formula(tuner, layers), rtol=1e-4, atol=1e-5)


def test_in_training_the_tokens_line_up_with_the_oracles():
    backbone = encoder("bert")
    for module in backbone.modules():
        if isinstance(module, torch.nn.Dropout):
            module.p = 0.0
    inputs = [" ".join(["film"] * count) + " plot" * (count % 3) for count in (3, 20, 9, 1, 14)]
    miro = Tuner(backbone, 2, plan(1), inputs[:1]).miro
    assert backbone.training
    assert_close(backbone.traced(inputs, miro.layers)[1], miro.targets(inputs))


def test_the_term_changes_the_networks_gradient(subject):
    tuner, inputs, labels = moved(*subject)
    first = next(tuner.backbone.parameters())
    plain, whole = (
        torch.autograd.grad(loss, first, retain_graph=True)[0]
        for loss in tuner.losses(inputs, labels)
    )
    assert (whole - plain).norm() > 0.01 * plain.norm()


def test_the_variances_move_at_ten_times_the_rate_and_without_decay(subject):
    backbone, examples, classes = subject
    tuner = Tuner(backbone, classes, plan(0.1, weight_decay=5), raw_inputs(examples[:1]))
    assert all(torch.allclose(v, torch.tensor(0.1)) for v in tuner.miro.variances())
    before = torch.cat(list(tuner.miro.raw_variances)).detach()
    tuner.step(raw_inputs(examples), torch.tensor(examples.labels))
    # Adam's first step is as long as its rate.
    change = (torch.cat(list(tuner.miro.raw_variances)) - before).abs()
    assert change.median().item() == pytest.approx(10 * 3e-3, rel=0.01)


def test_the_oracle_and_the_batch_norm_statistics_do_not_move(digits):
    before = resnet().state_dict()
    tuner, *_ = moved(resnet(), digits["train"][:20], 10)
    assert_close(tuner.miro.oracle.state_dict(), before, rtol=0, atol=0)
    same = {name for name, now in tuner.backbone.state_dict().items() if now.equal(before[name])}
    assert same == {name for name in before if "running_" in name or "num_batches" in name} != set()


def test_a_larger_weight_keeps_the_features_closer(subject):
    backbone, examples, classes = subject
    inputs, distances = raw_inputs(examples), []
    for weight in (0, 0.1, 10):
        finetune(tuned := copy.deepcopy(backbone), examples, classes, plan(weight, epochs=25))
        distances.append((tuned(inputs) - backbone.eval()(inputs)).norm().item())
    assert distances[0] > distances[1] > distances[2]


def test_weight_zero_is_plain_fine_tuning_without_an_oracle(subject):
    backbone, examples, classes = subject
    finetune(plain := copy.deepcopy(backbone), examples, classes, FinetuneConfig(lr=3e-3, epochs=2))
    passes = []
    first = next(module for module in backbone.modules() if list(module.parameters(False)))
    first.register_forward_hook(lambda *_: passes.append(1))  # A copy would keep the hook.
    finetune(backbone, examples, classes, plan(0, epochs=2))
    assert_close(backbone.state_dict(), plain.state_dict(), rtol=0, atol=0)
    assert len(passes) == 2


@pytest.mark.parametrize(
    ("model", "options", "layers"),
    [
        ("test_resnet", {}, BLOCKS),
        ("test_vit", {"depth": 12}, ["patch_embed", *(f"blocks.{n}" for n in (2, 5, 8, 11))]),
        ("test_convnext", {}, ["stem", *(f"stages.{stage}" for stage in range(4))]),
        ("test_efficientnet", {}, [f"blocks.{stage}" for stage in range(5)]),
        (
            "swin_tiny_patch4_window7_224",
            {"embed_dim": 8, "depths": (1, 1), "num_heads": (1, 2)},
            ["patch_embed", "layers.0", "layers.1"],
        ),
    ],
)
def test_each_family_has_layers_with_a_variance_for_each_channel(model, options, layers):
    backbone = ImageBackbone(timm.create_model(model, **options))
    miro = Tuner(backbone, 2, plan(1), torch.rand(1, 3, 8, 8)).miro
    assert miro.layers == layers
    widths = {stage["module"]: stage["num_chs"] for stage in backbone.model.feature_info}
    assert [len(v) for v in miro.variances()][1:] == [widths[name] for name in layers[1:]]


def test_a_named_layer_is_read_before_an_activation_overwrites_it():
    miro = Tuner(resnet(), 2, plan(1, "bn1"), pixels := torch.rand(1, 3, 8, 8)).miro
    (output,) = miro.targets(pixels)
    assert output.min() < 0


def test_an_unknown_layer_is_named(subject):
    with pytest.raises(
        UserError, match=r"miro.layers.*no layer is named Layer_1; did you mean layer1"
    ):
        finetune(*subject, plan(1, ["layer2", "Layer_1"]))


def test_the_best_epoch_is_kept(digits):
    train, options = digits["train"][:60], {"schedule": "constant", "batch_size": 20}
    # Labels that the first epoch has right, and later ones do not.
    first = finetune(early := resnet(), train, 10, plan(0.1, **options))
    val = Examples(train.ids, first(early(raw_inputs(train))).argmax(1).numpy(), train.values)
    kept = finetune(best := resnet(), train, 10, plan(0.1, epochs=4, **options), val=val)
    finetune(last := resnet(), train, 10, plan(0.1, epochs=4, **options))
    assert (kept(best(raw_inputs(val))).argmax(1).numpy() == val.labels).all()
    assert not next(best.parameters()).equal(next(last.parameters()))


@pytest.mark.parametrize("channels", [1, 3])
def test_augmentation_follows_from_the_seed_and_the_step_alone(channels):
    image = np.random.default_rng(0).random((1, channels, 16, 16), np.float32)
    pixels, state = torch.from_numpy(image).repeat(2, 1, 1, 1), torch.get_rng_state()
    changed = augmented(pixels, 1, 2)
    assert torch.get_rng_state().equal(state)
    assert changed.shape == pixels.shape
    assert 0 <= changed.min() < changed.max() <= 1
    assert changed.equal(augmented(pixels, 1, 2))
    others = changed.flip(0), augmented(pixels, 2, 2), augmented(pixels, 1, 3)
    assert not any(changed.equal(other) for other in others)


def test_the_best_epoch_weighs_classes_equally(digits):
    tuner = Tuner(resnet(), 2, plan(0), None)
    nn.init.zeros_(tuner.classifier.weight)
    tuner.classifier.bias.data = torch.tensor([1.0, 0.0])
    val = Examples(np.arange(10), np.array([0] * 9 + [1]), digits["val"].values[:10])
    assert _balanced_accuracy(tuner, val) == 0.5


@pytest.mark.parametrize(
    ("name", "options"),
    [("levit_128s", {"img_size": 64}), ("resnet18", {"norm_layer": nn.SyncBatchNorm})],
)
def test_every_kind_of_batch_norm_keeps_its_statistics(digits, name, options):
    backbone = ImageBackbone(timm.create_model(name, **options), 64)
    before = {k: v.clone() for k, v in backbone.state_dict().items() if "running" in k}
    finetune(backbone, digits["train"][:4], 10, FinetuneConfig())
    assert before
    assert_close({name: backbone.state_dict()[name] for name in before}, before, atol=0, rtol=0)
