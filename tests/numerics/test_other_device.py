"""The code that a GPU runs, on a pretended device. It finds misplaced tensors and needless
waits, but not faults of CUDA's graphs or kernels."""

import copy

import numpy as np
import pytest
import timm
import torch
from builders import EVERY_OBJECTIVE, attacked, blobs, grid, kind_of, texts, trained_heads
from pretend import DEVICE, pretending
from torch.testing import assert_close

from svib.attacks.distance.attack import Distance
from svib.attacks.image.cw import CarliniWagner
from svib.attacks.image.fgs import Fgs
from svib.attacks.image.pgd import Pgd
from svib.attacks.text.deepwordbug import DeepWordBug
from svib.attacks.text.pwws import Pwws
from svib.bench.models import random_bert
from svib.data.examples import Examples
from svib.models.backbones.base import raw_inputs
from svib.models.backbones.config import FinetuneConfig, MiroConfig
from svib.models.backbones.image import ImageBackbone
from svib.models.backbones.text import TextBackbone
from svib.models.classifier import Classifiers
from svib.training.config import HeadConfig, TrainConfig
from svib.training.draws import initial_weights
from svib.training.finetuning.loop import augmented
from svib.training.finetuning.tuner import Tuner
from svib.training.loop import train_grid
from svib.training.predictions import predict

ALL = {"examples": 6, "heads": "all"}


def test_the_pretence_catches_what_a_gpu_would():
    with pretending() as device:
        there = torch.tensor([1.0, 2.0], device=DEVICE)
        with pytest.raises(RuntimeError, match="two devices"):
            there + torch.ones(2)
        with pytest.raises(RuntimeError, match="two devices"):
            torch.ones(2)[there > 1]
        with pytest.raises((RuntimeError, TypeError)):
            there.numpy()
        assert device.waits == 0
        assert (there * 2).sum().item() == 6
        assert there.cpu().tolist() == [1, 2]
        assert device.waits == 2


def test_training_gives_the_cpus_heads_and_no_step_waits():
    heads, shape = grid([0, 1], **EVERY_OBJECTIVE), HeadConfig(latent=6, variance="learned")

    def train(device, batch_size):
        data = blobs(device=device)
        config = TrainConfig(epochs=2, batch_size=batch_size, lr=0.01, average=0.9)
        trained = {head.name: w for head, w in train_grid(heads, data, shape, config)}
        return {name: {k: v.cpu() for k, v in w.items()} for name, w in trained.items()}

    waits = []
    for batch_size in (50, 10):
        with pretending() as device:
            there = train(DEVICE, batch_size)
        assert_close(there, train("cpu", batch_size))
        waits.append(device.waits)
    assert waits[0] == waits[1]


def assert_attacked_alike(config, backbone, heads, examples):
    sources = list(heads)[:1]
    here = attacked(config, Classifiers(backbone, heads), examples, sources)
    moved = copy.deepcopy(backbone)
    with pretending():
        there = attacked(config, Classifiers(moved.to(DEVICE), heads), examples, sources)
    assert here["distance"].max() > 0
    assert there["prediction"].equals(here["prediction"])
    assert list(there["distance"]) == pytest.approx(list(here["distance"]), rel=1e-2, nan_ok=True)


@pytest.fixture(scope="module")
def resnet(digits):
    torch.manual_seed(0)
    backbone = ImageBackbone(timm.create_model("test_resnet", zero_init_last=False), 32).freeze()
    return backbone, trained_heads(backbone, digits["train"][:200], 10, 60, predict=2)


@pytest.mark.parametrize(
    "config",
    [
        Fgs(epsilon=[0.01, 0.1], **ALL),
        Pgd(epsilon=[0.01, 0.5], norm="l2", steps=2, restarts=1, **ALL),
        CarliniWagner(target=8, searches=2, steps=2, examples=12, heads="all"),
        Distance(steps=2, targets=2, examples=2, second_method=True),
    ],
    ids=kind_of,
)
def test_an_image_attack_ends_as_on_the_cpu(resnet, digits, config):
    assert_attacked_alike(config, *resnet, digits["train"])


@pytest.mark.parametrize(
    "config",
    [DeepWordBug(**ALL), Pwws(**ALL), Distance(norm="edits", cap=2, candidates=1, **ALL)],
    ids=kind_of,
)
def test_a_word_search_ends_as_on_the_cpu(config):
    examples = texts(["a dull film", "a great and moving plot", "awful", "superb film"], [0, 1] * 2)
    backbone = TextBackbone(*random_bert("tiny", examples.values)).freeze()
    assert_attacked_alike(config, backbone, trained_heads(backbone, examples, 2, 100), examples)


@pytest.mark.parametrize("head", grid(vceb={"rho": [2]}), ids=lambda head: head.objective)
def test_predictions_and_information_are_the_cpus(head):
    data = blobs(dtype=torch.float32)
    weights = initial_weights(HeadConfig(variance="learned"), 12, 3, 0)
    examples, noisy = Examples(np.arange(50), data.labels.numpy(), None), bool(head.marginal)
    with pretending():
        there = predict(weights, examples, data.features.to(DEVICE), noisy)
    assert_close(there, predict(weights, examples, data.features, noisy))


@pytest.mark.parametrize("inputs", ["image", "text"])
def test_a_step_with_miro_never_waits(inputs, digits):
    if inputs == "text":
        examples = texts(["a dull film", "a great and moving plot"], [0, 1])
        backbone = TextBackbone(*random_bert("tiny", examples.values))
    else:
        examples, backbone = (
            digits["train"][:2],
            ImageBackbone(timm.create_model("test_resnet"), 32),
        )
    batch = raw_inputs(examples)
    with pretending() as device:
        tuner = Tuner(backbone.to(DEVICE), 10, FinetuneConfig(miro=MiroConfig(weight=1)), batch[:1])
        batch = augmented(batch.to(DEVICE), 0, 0) if inputs == "image" else batch
        tuner.losses(batch, torch.tensor(examples.labels, device=DEVICE))[1].backward()
        assert device.waits == 0
        assert all(raw.grad.abs().min() > 0 for raw in tuner.miro.raw_variances)
