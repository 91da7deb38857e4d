"""The fast gradient sign attack (Goodfellow et al. 2015), untargeted and clipped to [0, 1]."""

import math
from collections.abc import Iterator

import torch
from torch import Tensor

from svib.attacks.base import Assignment, Budget, Proposal
from svib.attacks.image.budget import norm_ball
from svib.classifier import Panel
from svib.config.attacks import FgsConfig


def budgets(config: FgsConfig) -> list[Budget]:
    return [norm_ball(math.inf, epsilon) for epsilon in config.epsilon]


def log_odds_against(logits: Tensor, labels: Tensor) -> Tensor:
    """Rises with the cross-entropy, so its gradient points the same way, but does not vanish
    when the softmax saturates."""
    index = labels.unsqueeze(1)
    return logits.scatter(1, index, -math.inf).logsumexp(1) - logits.gather(1, index)[:, 0]


def propose(
    config: FgsConfig, panel: Panel, work: Assignment[Tensor]
) -> Iterator[Proposal[Tensor]]:
    """One forward pass serves every head, and one gradient of a head serves every epsilon."""
    device = panel.backbone.device
    for rows in work.todo.any(0).nonzero()[:, 0].split(panel.backbone.batch_size):
        if not len(rows):
            return
        pixels, labels = work.inputs[rows].to(device).requires_grad_(), work.labels[rows].to(device)
        features = panel.backbone(pixels)
        for head, todo in enumerate(work.todo[:, rows]):
            if not todo.any():
                continue
            logits = panel.paired_logits(features, torch.full_like(rows, head))
            loss = log_odds_against(logits, labels).sum()
            (gradient,) = torch.autograd.grad(loss, pixels, retain_graph=True)
            clean, direction = pixels.detach()[todo], gradient[todo].sign()
            for variant, epsilon in enumerate(config.epsilon):
                proposed = (clean + epsilon * direction).clamp(0, 1)
                yield Proposal(torch.full_like(rows[todo], head), rows[todo], proposed, variant)
            work.advance(len(clean))
