"""Fine-tuning a backbone under a new linear classifier."""

import math
from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn
from torch.nn import functional as F

from svib.arrays import Arrays, prefixed, section
from svib.backbones.base import Backbone, raw_inputs
from svib.config.backbone import FinetuneConfig
from svib.data.examples import Examples
from svib.devices import repeatable_gradients
from svib.errors import UserError
from svib.precision import computing_in
from svib.progress import progress
from svib.store.checkpoints import Checkpoints

WARM_UP_SHARE = 0.1
MAX_GRADIENT_NORM = 1.0


def finetune(
    backbone: Backbone,
    train: Examples,
    classes: int,
    config: FinetuneConfig,
    checkpoints: Checkpoints | None = None,
) -> nn.Linear:
    """Tune `backbone` in place with AdamW, and return the classifier trained with it."""
    checkpoints = checkpoints or Checkpoints()
    torch.manual_seed(config.seed)  # Dropout draws from the global generator.
    classifier = nn.Linear(backbone.width, classes).to(backbone.device)
    model = nn.Sequential(backbone, classifier).train()
    optimiser = torch.optim.AdamW(
        model.parameters(), config.lr, weight_decay=config.weight_decay, fused=True
    )
    saved = checkpoints.load("finetune")
    done = _restore(saved, model, optimiser) if saved else 0
    per_epoch = math.ceil(len(train) / config.batch_size)
    steps = config.epochs * per_epoch
    warm_up = math.ceil(WARM_UP_SHARE * steps)
    with (
        progress("finetune", steps) as advance,
        repeatable_gradients(backbone.device),
        computing_in(config.precision),
    ):
        advance(done)
        for step, rows in islice(enumerate(_batches(len(train), config)), done, None):
            share = min((step + 1) / warm_up, (steps - step) / (steps - warm_up + 1))
            optimiser.param_groups[0]["lr"] = config.lr * share
            batch = train[rows]
            labels = torch.tensor(batch.labels, device=backbone.device)
            optimiser.zero_grad()
            F.cross_entropy(model(raw_inputs(batch)), labels).backward()
            nn.utils.clip_grad_norm_(model.parameters(), MAX_GRADIENT_NORM)
            optimiser.step()
            advance(1)
            if (step + 1) % per_epoch == 0 and not all(
                p.isfinite().all() for p in model.parameters()
            ):
                raise UserError("fine-tuning diverged: lower backbone.finetune.lr in params.yaml")
            if step + 1 < steps and checkpoints.due():
                checkpoints.save("finetune", {"steps": step + 1, **_state(model, optimiser)})
    model.eval()
    return classifier


def _batches(examples: int, config: FinetuneConfig) -> Iterator[NDArray[np.int64]]:
    shuffler = np.random.default_rng(config.seed)
    for _ in range(config.epochs):
        cuts = range(config.batch_size, examples, config.batch_size)
        yield from np.split(shuffler.permutation(examples), cuts)


def _state(model: nn.Module, optimiser: torch.optim.Optimizer) -> Arrays:
    device = next(model.parameters()).device
    state = prefixed("model", model.state_dict())
    for index, moments in optimiser.state_dict()["state"].items():
        state |= prefixed(f"adam{index}", moments)
    state[f"random/{device.type}"] = _generator(device).get_rng_state()
    return {name: value.cpu().numpy() for name, value in state.items()}


def _restore(saved: Arrays, model: nn.Module, optimiser: torch.optim.Optimizer) -> int:
    """Undoes `_state`, and gives the number of steps taken."""
    device = next(model.parameters()).device
    state = {name: torch.from_numpy(value) for name, value in saved.items()}
    model.load_state_dict(section("model", state))
    groups = optimiser.state_dict()["param_groups"]
    moments = {index: section(f"adam{index}", state) for index in groups[0]["params"]}
    optimiser.load_state_dict(
        {"param_groups": groups, "state": {i: m for i, m in moments.items() if m}}
    )
    # Another kind of device has another generator, and goes on with masks of its own.
    if (random := state.get(f"random/{device.type}")) is not None:
        _generator(device).set_rng_state(random)
    return int(state["steps"])


def _generator(device: torch.device) -> Any:
    return torch if device.type == "cpu" else torch.get_device_module(device)
