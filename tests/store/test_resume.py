"""Work that is stopped at a checkpoint and started again ends as if it had never stopped."""

import itertools

import numpy as np
import pytest
import timm
import torch
from builders import DEFAULTS, EVERY_OBJECTIVE, Pixels, blobs, grid, kind_of, library

from svib.attacks import head_by_head
from svib.attacks.evaluator import attack_heads
from svib.attacks.image.cw import CarliniWagner
from svib.attacks.image.fgs import Fgs
from svib.attacks.image.pgd import Pgd
from svib.attacks.results import cell_name
from svib.attacks.text.deepwordbug import DeepWordBug
from svib.core.arrays import pack
from svib.models.backbones.config import FinetuneConfig, MiroConfig
from svib.models.backbones.image import ImageBackbone
from svib.models.backbones.loading import open_pretrained
from svib.models.backbones.stored import weights_bytes
from svib.models.classifier import Classifiers
from svib.models.stored import head_bytes
from svib.store.checkpoints import Checkpoints
from svib.store.entries import Store
from svib.training.config import HeadConfig, TrainConfig
from svib.training.finetuning.loop import finetune
from svib.training.loop import train_grid

pytestmark = pytest.mark.slow
ALL = {"examples": 9, "heads": "all"}


class Killed(Exception):
    pass


class Mortal(Checkpoints):
    """Always due, and dies in place of its write number `last`."""

    def __init__(self, folder, names, last=None):
        super().__init__(Store(folder), {name: f"test/{i}" for i, name in enumerate(names)})
        self.saves, self._last_save = 0, last

    def due(self):
        return True

    def save(self, name, state):
        if self.saves == self._last_save:
            raise Killed
        self.saves += 1
        super().save(name, state)


def assert_resumes(work, names, folder, stops=4):
    """`work(checkpoints)` is killed at seeded moments, also inside a checkpoint."""
    whole = Mortal(folder / "whole", names)
    expected = work(whole)
    random = np.random.default_rng(0)
    for stop in range(stops):
        last = int(random.integers(whole.saves // 2, whole.saves))
        with pytest.raises(Killed):
            work(Mortal(folder / str(stop), names, last))
        again = Mortal(folder / str(stop), names)
        assert work(again) == expected
        assert again.saves < whole.saves


@pytest.mark.parametrize(("variance", "width"), [("unit", 21), ("learned", 21), ("unit", 4099)])
def test_training(tmp_path, variance, width):
    heads, data = grid([0], **EVERY_OBJECTIVE), blobs(50, width, 3, torch.float32)
    shape = HeadConfig(hidden=16, latent=5, variance=variance)
    average = 0.9 if variance == "learned" else None
    config = TrainConfig(epochs=4, batch_size=16, lr=1e-2, lr_decay_every=1, average=average)

    def work(checkpoints):
        return {
            h.name: head_bytes(w) for h, w in train_grid(heads, data, shape, config, checkpoints)
        }

    assert_resumes(work, [head.name for head in heads], tmp_path)


@pytest.mark.parametrize("miro", [None, MiroConfig(weight=0.1)])
def test_fine_tuning(tmp_path, reviews, miro):
    def work(checkpoints):
        config = DEFAULTS["reviews"].backbone.model_copy(update={"max_tokens": 16})
        backbone, val = open_pretrained("text", config), reviews["val"][:20] if miro else None
        plan = FinetuneConfig(epochs=2, batch_size=8, miro=miro, lr=1e-3)
        classifier = finetune(backbone, reviews["train"][:20], 2, plan, checkpoints, val)
        return weights_bytes(backbone), classifier.weight.tolist()

    assert_resumes(work, ["finetune"], tmp_path, stops=2)


@pytest.mark.parametrize("miro", [None, MiroConfig(weight=0.1)])
def test_fine_tuning_an_image_model(tmp_path, digits, miro):
    def work(checkpoints):
        torch.manual_seed(0)
        backbone = ImageBackbone(timm.create_model("test_resnet", zero_init_last=False), 32)
        plan = FinetuneConfig(epochs=2, batch_size=8, miro=miro, lr=1e-3, augment=True)
        val = digits["val"][:20] if miro else None
        classifier = finetune(backbone, digits["train"][:20], 10, plan, checkpoints, val)
        return weights_bytes(backbone), classifier.weight.tolist()

    assert_resumes(work, ["finetune"], tmp_path, stops=2)


def assert_attack_resumes(config, classifiers, examples, folder):
    def work(checkpoints):
        found = attack_heads("a", config, classifiers, examples, "a", ["mle-seed0"], checkpoints)
        return [pack(result) for variant in found for result in variant.values()]

    cells = itertools.product(range(len(config.variants("a"))), classifiers.names)
    assert_resumes(work, list(itertools.starmap(cell_name, cells)), folder)


@pytest.mark.parametrize(
    "config",
    [
        Fgs(epsilon=[0.05, 0.1], **ALL),
        Pgd(epsilon=[0.02, 0.1], steps=4, restarts=1, **ALL),
        CarliniWagner(target=8, searches=3, steps=4, lr=0.05, **ALL),
        library("PGD", eps=0.05, steps=2),
    ],
    ids=kind_of,
)
def test_an_image_attack(tmp_path, config, pixel_heads, digits, monkeypatch):
    monkeypatch.setattr(Pixels, "batch_size", 5)
    monkeypatch.setattr(head_by_head, "BATCH_SIZE", 3)
    assert_attack_resumes(
        config, Classifiers(Pixels(784), pixel_heads), digits["test"][:9], tmp_path
    )


def test_cw_goes_on_inside_a_batch(tmp_path, pixel_classifiers, digits):
    config = CarliniWagner(target=8, searches=4, steps=5, lr=0.05, **ALL)
    assert_attack_resumes(config, pixel_classifiers, digits["test"][:4], tmp_path)


def test_a_text_attack(tmp_path, text_classifiers, reviews):
    short = reviews["test"][np.argsort(list(map(len, reviews["test"].values)))[:5]]
    assert_attack_resumes(DeepWordBug(**ALL), text_classifiers, short, tmp_path)
