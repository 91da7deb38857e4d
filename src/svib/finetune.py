"""Fine-tuning a backbone under a new linear classifier."""

import math

import numpy as np
import torch
from torch import nn
from torch.nn import functional as F

from svib.backbones.base import Backbone, raw_inputs
from svib.config.backbone import FinetuneConfig
from svib.data.examples import Examples
from svib.devices import repeatable_gradients
from svib.errors import UserError
from svib.progress import progress

WARM_UP_SHARE = 0.1
MAX_GRADIENT_NORM = 1.0


def finetune(
    backbone: Backbone, train: Examples, classes: int, config: FinetuneConfig
) -> nn.Linear:
    """Tune `backbone` in place with AdamW, and return the classifier trained with it."""
    torch.manual_seed(config.seed)  # Dropout draws from the global generator.
    shuffler = np.random.default_rng(config.seed)
    classifier = nn.Linear(backbone.width, classes).to(backbone.device)
    model = nn.Sequential(backbone, classifier).train()
    optimiser = torch.optim.AdamW(
        model.parameters(), config.lr, weight_decay=config.weight_decay, fused=True
    )
    steps = config.epochs * math.ceil(len(train) / config.batch_size)
    warm_up = math.ceil(WARM_UP_SHARE * steps)
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimiser, lambda step: min((step + 1) / warm_up, (steps - step) / (steps - warm_up + 1))
    )
    with progress("finetune", steps) as advance, repeatable_gradients(backbone.device):
        for _ in range(config.epochs):
            order = shuffler.permutation(len(train))
            for start in range(0, len(train), config.batch_size):
                batch = train[order[start : start + config.batch_size]]
                labels = torch.tensor(batch.labels, device=backbone.device)
                optimiser.zero_grad()
                F.cross_entropy(model(raw_inputs(batch)), labels).backward()
                nn.utils.clip_grad_norm_(model.parameters(), MAX_GRADIENT_NORM)
                optimiser.step()
                schedule.step()
                advance(1)
            if not all(parameter.isfinite().all() for parameter in model.parameters()):
                raise UserError("fine-tuning diverged: lower backbone.finetune.lr in params.yaml")
    model.eval()
    return classifier
