"""FGS (Goodfellow et al. 2015): one step up the cross-entropy, to the edge of a ball."""

from collections.abc import Callable, Iterator

import torch
from torch import Tensor

from svib.attacks.base import Assignment, Proposal
from svib.attacks.image.ball import Ball
from svib.attacks.image.budget import balls
from svib.attacks.image.losses import log_odds_against
from svib.attacks.image.pairs import Pairs, rebatched
from svib.backbones.packed import row_gradient
from svib.classifier import Panel
from svib.config.attacks import FgsConfig
from svib.heads.sampling import expected

budgets = balls


def propose(
    config: FgsConfig, panel: Panel, work: Assignment[Tensor]
) -> Iterator[Proposal[Tensor]]:
    starts = clean_gradients(log_odds_against, panel, work)
    for pairs in rebatched(starts, panel.backbone.batch_size):
        for variant, epsilon in enumerate(config.epsilon):
            ball = Ball(config.norm, epsilon)
            pixels = ball.step(pairs["clean"], pairs["gradient"], 1.0, pairs["clean"])
            yield proposal(pairs, pixels, variant)
            work.advance(len(pixels) / len(config.epsilon))


def proposal(pairs: Pairs, pixels: Tensor, variant: int) -> Proposal[Tensor]:
    largest = pairs["largest"].cpu()
    return Proposal(pairs["heads"], pairs["rows"], pixels, variant, clean_gradient=largest)


def clean_gradients(
    loss: Callable[[Tensor, Tensor], Tensor], panel: Panel, work: Assignment[Tensor]
) -> Iterator[Pairs]:
    """Each pair's `clean` image, the loss's `gradient` there, and its `largest` entry.

    One forward pass serves every head, and one gradient of a head serves every epsilon.
    """
    device, wanted = panel.backbone.device, work.todo.any(0).nonzero()[:, 0]
    for first in range(0, len(wanted), panel.backbone.batch_size):
        rows = wanted[first : first + panel.backbone.batch_size]
        pixels, labels = work.inputs[rows].to(device).requires_grad_(), work.labels[rows].to(device)
        features = panel.backbone(pixels)
        for head, todo in enumerate(work.todo[:, rows]):
            if todo.any():
                heads = torch.full_like(rows, head)
                losses = loss(expected(panel.rehearse(features, heads)), labels)
                gradient = row_gradient(losses[todo].sum(), pixels, todo, again=True)[todo]
                yield {
                    "heads": heads[todo],
                    "rows": rows[todo],
                    "clean": pixels.detach()[todo],
                    "gradient": gradient,
                    "largest": gradient.abs().flatten(1).amax(1),
                }
