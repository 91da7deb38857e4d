"""The GPU against the CPU. Needs no network, no DVC and no attack library."""

import copy
import random

import numpy as np
import pytest
import timm
import torch
from builders import (
    EVERY_OBJECTIVE,
    Pixels,
    attacked,
    blobs,
    doubled,
    grid,
    proposals,
    still_correct,
    texts,
    trained_heads,
)
from torch.testing import assert_close

from svib.attacks.distance.attack import Distance
from svib.attacks.image.cw import CarliniWagner
from svib.attacks.image.fgs import Fgs
from svib.attacks.image.pgd import Pgd
from svib.attacks.text.deepwordbug import DeepWordBug
from svib.bench.models import random_bert, random_inception
from svib.data.examples import Examples
from svib.models.backbones.base import raw_inputs
from svib.models.backbones.config import FinetuneConfig, MiroConfig
from svib.models.backbones.image import ImageBackbone
from svib.models.backbones.text import TextBackbone
from svib.models.bank import Bank
from svib.models.classifier import Classifiers
from svib.numerics.devices import open_device
from svib.training.config import HeadConfig, TrainConfig
from svib.training.finetuning.loop import finetune
from svib.training.loop import train_grid

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")


@pytest.fixture(scope="module")
def cuda():
    return open_device("cuda")


@pytest.fixture(scope="module")
def images():
    labels = np.arange(64) % 4
    noise = np.random.default_rng(0).integers(0, 100, (64, 1, 28, 28))
    return Examples(
        np.arange(64), labels, (noise + 50 * labels.reshape(-1, 1, 1, 1)).astype(np.uint8)
    )


@pytest.fixture(scope="module")
def sentences():
    draw = random.Random(0)
    words = [["dull", "awful", "boring"], ["great", "moving", "superb"]]
    labels = [i % 2 for i in range(256)]
    values = [
        " ".join(draw.choices([*words[y], "film", "plot", "the"], k=draw.randrange(3, 300)))
        for y in labels
    ]
    return texts(values, labels)


def train(device, heads, variance="learned", rate="exact"):
    # The last batch is short, so two graphs take turns, and lr and VCEB's weight both change.
    config = TrainConfig(
        epochs=8,
        batch_size=16,
        lr=3e-3,
        lr_decay=0.5,
        vceb_rate=rate,
        average=0.9 if rate == "sampled" else None,
    )
    data = blobs(dtype=torch.float32, device=device)
    trained = train_grid(heads, data, HeadConfig(latent=6, variance=variance), config)
    return {head.name: weights for head, weights in trained}


@pytest.mark.parametrize(("variance", "rate"), [("unit", "exact"), ("learned", "sampled")])
def test_replayed_training_matches_the_cpu_and_repeats_exactly(cuda, variance, rate):
    heads = grid(seeds=[0, 1], **EVERY_OBJECTIVE)
    first, second, cpu = (train(device, heads, variance, rate) for device in (cuda, cuda, "cpu"))
    assert_close(first, cpu, atol=1e-4, rtol=0, check_device=False)
    assert_close(first, second, atol=0, rtol=0)


def test_a_head_that_diverges_fails_alone(cuda):
    mixed = train(cuda, grid(vib={"beta": [0.01, 1e38]}))
    assert mixed.pop("vib-beta1e+38-seed0") is None
    assert_close(mixed, train(cuda, grid(vib={"beta": [0.01]})), atol=1e-5, rtol=0)


def test_image_features_and_fgs_match_the_cpu(cuda, images):
    torch.manual_seed(0)
    on_cpu = ImageBackbone(random_inception(torch.rand(16, 3, 75, 75)), 75).freeze()
    on_gpu = copy.deepcopy(on_cpu).to(cuda)
    cpu, gpu = (backbone(raw_inputs(images)).cpu() for backbone in (on_cpu, on_gpu))
    assert (gpu - cpu).norm() < 1e-3 * cpu.norm()

    # With random weights, float32 rounding switches enough units to turn a gradient.
    heads = doubled(trained_heads(on_cpu, images, 4))
    config = Fgs(epsilon=0.01, examples=8, heads="all")
    cpu, gpu = (
        proposals(config, Classifiers(b.double(), heads), images[:8]) for b in (on_cpu, on_gpu)
    )
    assert_close(gpu, cpu, check_device=False)
    assert not cpu[0, 0, 0].equal(raw_inputs(images)[0])


def test_cw_matches_the_cpu_and_repeats_exactly(cuda, images):
    # A deep network with random weights is too chaotic to compare a search on.
    torch.manual_seed(0)
    backbone = ImageBackbone(timm.create_model("test_resnet"), 64)
    finetune(backbone.to(cuda), images, 4, FinetuneConfig(lr=1e-3, epochs=20))
    heads = trained_heads(backbone.freeze(), images, 4, epochs=100)
    panels = [
        Classifiers(each, heads) for each in (backbone, backbone, copy.deepcopy(backbone).cpu())
    ]
    config = CarliniWagner(target=0, searches=4, steps=50, lr=0.05, examples=9, heads="all")
    first, second, cpu = (attacked(config, classifiers, images) for classifiers in panels)
    assert first.equals(second)
    assert (first["prediction"][first["distance"].notna()] == 0).mean() > 0.8
    assert first["distance"].median() == pytest.approx(cpu["distance"].median(), rel=0.1)


@pytest.mark.parametrize("norm", ["linf", "l2"])
@pytest.mark.parametrize("predict", ["mean", 4])
def test_pgd_and_transfer_match_the_cpu(cuda, images, norm, predict):
    heads = trained_heads(Pixels(784), images, 4, epochs=100, predict=predict, variance="learned")
    epsilon = [0.02, 0.1] if norm == "linf" else [0.5, 3]
    config = Pgd(norm=norm, epsilon=epsilon, steps=10, restarts=1, examples=40, heads="all")
    cpu, gpu = (
        attacked(config, Classifiers(Pixels(784).to(device), heads), images, sources=["mle-seed0"])
        for device in ("cpu", cuda)
    )
    assert (gpu["prediction"] != gpu["clean_prediction"]).any()
    assert (gpu["prediction"] == cpu["prediction"]).mean() > 0.98


@pytest.mark.parametrize("norm", ["linf", "l2"])
@pytest.mark.parametrize("predict", ["mean", 4])
def test_the_nearest_mistakes_match_the_cpu(cuda, images, norm, predict):
    heads = trained_heads(Pixels(784), images, 4, epochs=100, predict=predict, variance="learned")
    config = Distance(norm=norm, examples=20, second_method=True)
    cpu, gpu = (
        attacked(config, Classifiers(Pixels(784).to(device), heads), images).dropna(
            subset="distance"
        )
        for device in ("cpu", cuda)
    )
    assert (gpu["prediction"] != gpu["label"]).all()
    assert gpu["distance"].mean() == pytest.approx(cpu["distance"].mean(), rel=0.01)


def test_images_are_tuned_repeatably_with_miro(cuda, images):
    def tuned():
        torch.manual_seed(0)
        backbone = ImageBackbone(timm.create_model("resnet18", zero_init_last=False), 64).to(cuda)
        config = FinetuneConfig(epochs=2, augment=True, miro=MiroConfig(weight=0.1))
        finetune(backbone, images, int(images.labels.max()) + 1, config, val=images)
        return backbone.state_dict()

    assert_close(tuned(), tuned(), atol=0, rtol=0)


@pytest.mark.parametrize("miro", [None, MiroConfig(weight=0.1)])
def test_text_is_tuned_repeatably_and_attacked_as_on_the_cpu(cuda, sentences, miro):
    def tuned():
        backbone = TextBackbone(*random_bert("tiny", sentences.values), 256).to(cuda)
        finetune(backbone, sentences, 2, FinetuneConfig(lr=1e-3, epochs=3, miro=miro))
        return backbone.freeze()

    gpu = tuned()
    assert_close(gpu.state_dict(), tuned().state_dict(), atol=0, rtol=0)
    cpu = copy.deepcopy(gpu).cpu()
    assert_close(gpu(raw_inputs(sentences)).cpu(), cpu(raw_inputs(sentences)), atol=1e-4, rtol=0)

    heads = doubled(trained_heads(gpu, sentences, 2))
    short = texts(
        [" ".join(text.split()[:8]) for text in sentences.values[:8]], sentences.labels[:8]
    )
    config = DeepWordBug(examples=8, heads="all")
    on_cpu, on_gpu = (attacked(config, Classifiers(b.double(), heads), short) for b in (cpu, gpu))
    assert on_gpu["distance"].max() > 0
    assert on_gpu.equals(on_cpu)


@pytest.mark.parametrize("precision", ["tf32", "bfloat16"])
def test_replayed_training_in_lower_precision_stays_near_float32(cuda, precision):
    data, heads = blobs(512, 256, 8, torch.float32, cuda), grid(**EVERY_OBJECTIVE)

    def logits(precision):
        config = TrainConfig(epochs=2, batch_size=32, precision=precision)
        trained = [weights for _, weights in train_grid(heads, data, HeadConfig(), config)]
        return Bank.stack(trained)(data.features)

    exact = logits("float32")
    assert 0 < (logits(precision) - exact).norm() < 0.05 * exact.norm()
    assert not torch.backends.cuda.matmul.allow_tf32


@pytest.mark.parametrize("precision", ["tf32", "bfloat16"])
def test_an_attack_in_lower_precision_is_judged_in_float32(cuda, images, precision):
    torch.manual_seed(0)
    backbone = ImageBackbone(timm.create_model("test_resnet"), 64)
    finetune(backbone.to(cuda), images, 4, FinetuneConfig(lr=1e-3, epochs=20))
    classifiers = Classifiers(backbone.freeze(), trained_heads(backbone, images, 4, epochs=100))
    config = Pgd(epsilon=0.1, steps=10, examples=40, heads="all")
    exact, lower = (
        attacked(config.model_copy(update={"precision": each}), classifiers, images)
        for each in ("float32", precision)
    )
    assert lower["clean_prediction"].equals(exact["clean_prediction"])
    assert still_correct(lower).mean() == pytest.approx(still_correct(exact).mean(), abs=0.1)
