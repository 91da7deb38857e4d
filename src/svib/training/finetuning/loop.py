"""The epochs of fine-tuning, with DomainBed's augmentation of images."""

__lazy_modules__ = ["torchvision.transforms"]  # Slow, and text has no use for it.

import math
from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor, nn
from torchvision.transforms import v2

from svib.core.arrays import Arrays, prefixed, section
from svib.core.errors import UserError
from svib.core.progress import progress
from svib.data.examples import Examples
from svib.models.backbones.base import Backbone, features_of, raw_inputs
from svib.models.backbones.config import FinetuneConfig
from svib.numerics.devices import repeatable_gradients
from svib.numerics.precision import computing_in
from svib.store.checkpoints import Checkpoints
from svib.training.finetuning.tuner import Tuner

WARM_UP_SHARE = 0.1
CROPPED_AREA, JITTER, GREY_SHARE = (0.7, 1.0), 0.3, 0.1


def finetune(
    backbone: Backbone,
    train: Examples,
    classes: int,
    config: FinetuneConfig,
    checkpoints: Checkpoints | None = None,
    val: Examples | None = None,
) -> nn.Linear:
    """Tune `backbone` in place, and return the classifier trained with it. With `val`, both end
    as they were after the last epoch that had the best balanced accuracy on it."""
    checkpoints = checkpoints or Checkpoints()
    tuner = Tuner(backbone, classes, config, raw_inputs(train[:1]))
    done, highest = 0, -1.0
    best: Arrays = {}
    if saved := checkpoints.load("finetune"):
        tuner.restore(saved)
        done, highest, best = int(saved["steps"]), float(saved["highest"]), section("best", saved)
    per_epoch = math.ceil(len(train) / config.batch_size)
    steps = config.epochs * per_epoch
    with progress("finetune", steps) as advance, repeatable_gradients(backbone.device):
        advance(done)
        for batch in _batches(train, config, done, per_epoch):
            inputs, labels = raw_inputs(batch), torch.tensor(batch.labels, device=backbone.device)
            if config.augment and isinstance(inputs, Tensor):
                inputs = augmented(inputs.to(backbone.device), config.seed, done)
            with computing_in(config.precision):
                tuner.step(inputs, labels, _share(config, done, steps))
            done += 1
            advance(1)
            if done % per_epoch == 0:
                _check_finite(tuner.model)
                if val is not None and (score := _balanced_accuracy(tuner, val)) >= highest:
                    highest, best = score, tuner.weights()
            if done < steps and checkpoints.due():
                state = tuner.state() | prefixed("best", best)
                checkpoints.save("finetune", {"steps": done, "highest": highest, **state})
    if best:
        tuner.set_weights(best)
    tuner.model.eval()
    return tuner.classifier


def _batches(
    train: Examples, config: FinetuneConfig, done: int, per_epoch: int
) -> Iterator[Examples]:
    """Without the first `done`."""
    shuffler = np.random.default_rng(config.seed)
    for epoch in range(config.epochs):
        taken = max(0, done - epoch * per_epoch) * config.batch_size
        yield from train[shuffler.permutation(len(train))[taken:]].batches(config.batch_size)


def _share(config: FinetuneConfig, step: int, steps: int) -> float:
    """Of the learning rate."""
    if config.schedule == "constant":
        return 1.0
    warm_up = math.ceil(WARM_UP_SHARE * steps)
    return min((step + 1) / warm_up, (steps - step) / (steps - warm_up + 1))


def _check_finite(model: nn.Module) -> None:
    if not all(weight.isfinite().all() for weight in model.parameters()):
        raise UserError("fine-tuning diverged: lower backbone.finetune.lr in params.yaml")


@torch.no_grad()
def _balanced_accuracy(tuner: Tuner, val: Examples) -> float:
    tuner.model.eval()
    predicted = tuner.classifier(features_of(tuner.backbone, val)).argmax(1)
    tuner.model.train()
    right, weights = predicted.cpu().numpy() == val.labels, 1 / np.bincount(val.labels)[val.labels]
    # Rounded, so that the order of a sum cannot break a tie.
    return round(float(np.average(right, weights=weights)), 12)


def augmented(pixels: Tensor, seed: int, step: int) -> Tensor:
    """Each image gets draws of its own, which follow from `seed` and `step`."""
    change = v2.Compose(
        [
            v2.RandomResizedCrop(pixels.shape[-2:], CROPPED_AREA),
            v2.RandomHorizontalFlip(),
            v2.ColorJitter(JITTER, JITTER, JITTER, JITTER),
            v2.RandomGrayscale(GREY_SHARE),
        ]
    )
    with torch.random.fork_rng(devices=[]):
        # The generator keeps only 32 bits of a seed.
        mixed = np.random.SeedSequence([seed, step]).generate_state(1)
        torch.default_generator.manual_seed(int(mixed[0]))
        return torch.stack([change(image) for image in pixels])
