"""Untargeted gradient ascent in a ball: FGS (Goodfellow et al. 2015) and PGD (Madry et al. 2018).

FGS is the first step alone, on the cross-entropy. PGD takes that step on the margin and goes on.
"""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import torch
from torch import Tensor

from svib.attacks.base import Assignment, Proposal
from svib.attacks.image.ball import Ball, unit
from svib.attacks.image.budget import balls
from svib.attacks.image.losses import log_odds_against, margin, rounding_margin
from svib.classifier import Panel
from svib.config.attacks import FgsConfig, PgdConfig
from svib.heads.sampling import expected

# A deep network's gradient changes within a step, and averaging it ends at a higher margin.
MOMENTUM = 0.5

budgets = balls


class Start(NamedTuple):
    """Pairs of head and example, with the loss's gradient at the clean image."""

    heads: Tensor
    rows: Tensor
    gradient: Tensor


def propose(
    config: FgsConfig | PgdConfig, panel: Panel, work: Assignment[Tensor]
) -> Iterator[Proposal[Tensor]]:
    loss = margin if config.kind == "pgd" else log_odds_against
    for start in _rebatched(_clean_gradients(loss, panel, work), panel.backbone.batch_size):
        clean = work.inputs[start.rows].to(start.gradient.device)
        largest = start.gradient.abs().flatten(1).amax(1).cpu()
        for variant, epsilon in enumerate(config.epsilon):
            ball = Ball(config.norm, epsilon)
            pixels = ball.step(clean, start.gradient, 1.0, clean)
            if config.kind == "pgd":
                pixels = _ascend(pixels, clean, ball, start, config, panel, work)
            yield Proposal(start.heads, start.rows, pixels, variant, clean_gradient=largest)
            work.advance(len(clean) / len(config.epsilon))


def _clean_gradients(
    loss: Callable[[Tensor, Tensor], Tensor], panel: Panel, work: Assignment[Tensor]
) -> Iterator[Start]:
    """One forward pass serves every head, and one gradient of a head serves every epsilon."""
    device, wanted = panel.backbone.device, work.todo.any(0).nonzero()[:, 0]
    for first in range(0, len(wanted), panel.backbone.batch_size):
        rows = wanted[first : first + panel.backbone.batch_size]
        pixels, labels = work.inputs[rows].to(device).requires_grad_(), work.labels[rows].to(device)
        features = panel.backbone(pixels)
        for head, todo in enumerate(work.todo[:, rows]):
            if todo.any():
                heads = torch.full_like(rows, head)
                total = loss(expected(panel.rehearse(features, heads)), labels).sum()
                (gradient,) = torch.autograd.grad(total, pixels, retain_graph=True)
                yield Start(heads[todo], rows[todo], gradient[todo])


def _rebatched(starts: Iterator[Start], size: int) -> Iterator[Start]:
    """Full batches, whichever heads the pairs belong to."""
    held: Start | None = None
    for start in starts:
        held = start if held is None else Start(*map(torch.cat, zip(held, start, strict=True)))
        if len(held.rows) >= size:
            yield Start(*(field[:size] for field in held))
            held = Start(*(field[size:] for field in held))
    if held is not None and len(held.rows):
        yield held


def _ascend(
    pixels: Tensor,
    clean: Tensor,
    ball: Ball,
    start: Start,
    config: PgdConfig,
    panel: Panel,
    work: Assignment[Tensor],
) -> Tensor:
    """The iterate with the highest margin, going on from `pixels` and then from random starts."""
    labels = work.labels[start.rows].to(clean.device)
    # Barely over the boundary is no use against other noise, or against another head.
    persist = (panel.sampled | work.sources)[start.heads]
    best, best_margin = clean.clone(), torch.full_like(labels, -math.inf, dtype=torch.float32)
    live, generator = torch.arange(len(clean)), torch.Generator().manual_seed(config.seed)
    velocity = unit(start.gradient)
    for restart in range(1 + config.restarts):
        if restart:
            pixels = ball.random_start(clean[live], generator)
            velocity = torch.zeros_like(pixels)
        # A random start is not yet a step, so it is scored once more.
        for step in range(1 - bool(restart), config.steps + 1):
            last = step == config.steps
            with torch.set_grad_enabled(not last):
                features = panel.backbone(pixels.requires_grad_())
                logits = expected(panel.rehearse(features, start.heads[live]))
                lead = margin(logits, labels[live]).float()
            better = (lead > best_margin[live]).cpu()
            best[live[better]] = pixels.detach()[better]
            best_margin[live[better]] = lead.detach()[better]
            going = persist[live] | ~(lead > rounding_margin(logits)).cpu()
            live = live[going]
            if not len(live):
                return best
            if not last:
                (gradient,) = torch.autograd.grad(lead.sum(), pixels)
                velocity = (MOMENTUM * velocity + unit(gradient))[going]
                share = (1 + math.cos(math.pi * step / config.steps)) / 2
                pixels = ball.step(pixels.detach()[going], velocity, share, clean[live])
    return best
