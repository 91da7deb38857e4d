"""The nearest mistake in a norm, after the fast minimum-norm attack (Pintor et al. 2021).

Each step raises one wrong class's lead inside a ball, and moves the radius towards the boundary.
Only ratios of logits enter, so their scale and shift change nothing.
"""

import math
from collections.abc import Callable
from functools import partial, reduce
from typing import NamedTuple

import torch
from torch import Tensor

from svib.attacks.distance.rays import Rays, where
from svib.attacks.image.ball import unit
from svib.attacks.image.losses import lead_of, log_odds_against, margin
from svib.models.sampling import expected

TRIAL_STEPS = 5
# The radius moves by at most this share of a step, and by this power of the secant's proposal.
MOST_CHANGE, DAMPING = 0.5, 0.5
# The classes with the highest logits, of which the nearest are tried.
RIVALS = 10

Aim = Callable[[Tensor], Tensor]
"""What a walk raises, from logits. It passes zero where the head goes wrong."""


class Schedule(NamedTuple):
    """A step's length is a share of the radius, which falls from `first` to `last`."""

    momentum: float
    first: float
    last: float

    def share(self, done: float) -> float:
        return self.last + (self.first - self.last) * (1 + math.cos(math.pi * done)) / 2


# By norm. Momentum gets a trial far in few steps, and less of it ends nearer.
TRIAL = {"linf": Schedule(0.8, 0.35, 0.2), "l2": Schedule(0.5, 0.7, 0.4)}
SEARCH = {"linf": Schedule(0.2, 0.6, 0.005), "l2": Schedule(0.5, 0.7, 0.02)}
RESTART = Schedule(0.2, 2, 0)


class Walk(NamedTuple):
    """`best` is the nearest mistake so far, at the distance `found`, which is infinite without
    one. `estimate` is where the boundary seems to lie."""

    pixels: Tensor
    radius: Tensor
    velocity: Tensor
    target: Tensor
    estimate: Tensor
    best: Tensor
    found: Tensor


def nearest_mistakes(
    rays: Rays, cap: Tensor, steps: int, targets: int, second_method: bool = False
) -> tuple[Tensor, Tensor]:
    """For each pair a mistake, or else its best attempt at `cap`. And the largest entry of the
    gradient at its clean image."""
    pixels = rays.clean.clone().requires_grad_()
    features = rays.classifiers.backbone(pixels)
    logits = expected(rays.classifiers.logits(features, rays.heads))
    rivals = _nearest_classes(rays, features, logits)[:targets]
    leads = [lead_of(logits, rival, rays.labels) for rival in rivals]
    slopes = [torch.autograd.grad(lead.sum(), pixels, retain_graph=True)[0] for lead in leads]
    logits, features, leads = logits.detach(), features.detach(), []  # Frees the graph.
    walks = [_start(rays, cap, logits, *pair) for pair in zip(rivals, slopes, strict=True)]
    if len(walks) > 1:
        walks = [_descend(rays, cap, logits, walk, TRIAL_STEPS, TRIAL[rays.norm]) for walk in walks]
    walk = _descend(rays, cap, logits, reduce(_more_promising, walks), steps, SEARCH[rays.norm])
    best = rays.boundary(where(walk.found.isfinite(), walk.best, walk.pixels), cap)
    if second_method:
        best = _from_random_start(rays, best, steps // 2)
    return best, slopes[0].abs().flatten(1).amax(1)


def passes(steps: int, targets: int, second_method: bool) -> float:
    """With a gradient, for one pair. The line search costs about two."""
    return steps * (1 + second_method / 2) + targets * (0.5 + TRIAL_STEPS * (targets > 1)) + 3


def _nearest_classes(rays: Rays, features: Tensor, logits: Tensor) -> Tensor:
    """[classes, pairs], by their linearised distance among the features. That takes no backward
    pass through the backbone."""
    wrong = logits.detach().scatter(1, rays.labels[:, None], -math.inf)
    rivals = wrong.topk(min(RIVALS, logits.shape[1] - 1)).indices.T
    distances = []
    for rival in rivals:
        lead = lead_of(logits, rival, rays.labels)
        (slope,) = torch.autograd.grad(lead.sum(), features, retain_graph=True)
        distances.append(_linearised(rays.norm, lead.detach(), slope))
    return rivals.gather(0, torch.stack(distances).argsort(dim=0, stable=True))


def _linearised(norm: str, lead: Tensor, gradient: Tensor) -> Tensor:
    along = gradient * (gradient.sign() if norm == "linf" else unit(gradient))
    slope = along.contiguous().sum(-1, keepdim=True).flatten(1).sum(1)
    return (-lead / slope).nan_to_num(math.inf, math.inf)


def _start(rays: Rays, cap: Tensor, logits: Tensor, target: Tensor, slope: Tensor) -> Walk:
    slope = _free(rays.clean, slope)
    lead = lead_of(logits, target, rays.labels).minimum(-rays.slack)
    radius = _linearised(rays.norm, lead, slope).minimum(cap).nan_to_num(posinf=1)
    pixels = rays.ball(radius).step(rays.clean, slope, 1.0, rays.clean)
    none = torch.full_like(radius, math.inf)
    return Walk(pixels, radius, unit(slope), target, none, pixels, none)


def _descend(
    rays: Rays, cap: Tensor, clean: Tensor, walk: Walk, steps: int, schedule: Schedule
) -> Walk:
    """`clean` are the logits of the clean images."""
    pixels, radius, velocity, target, estimate, best, found = walk
    aim = partial(lead_of, classes=target, labels=rays.labels)
    gap = -aim(clean)
    for step in range(steps):
        share = schedule.share(step / steps)
        logits, gradient = _ascent(rays, pixels, aim)
        size = rays.size(pixels)
        nearer = (margin(logits, rays.labels) > rays.slack) & (size < found)
        best, found = where(nearer, pixels, best), torch.where(nearer, size, found)
        # The secant through the clean image says how much longer the perturbation should be.
        longer = ((gap + 2 * rays.slack) / (gap + aim(logits)).clamp(min=0)).nan_to_num(1, math.inf)
        estimate = estimate.minimum(found).minimum(size * longer.clamp(min=1))
        most = 1 + MOST_CHANGE * share
        radius = cap.minimum(radius * longer.pow(DAMPING).clamp(1 / most, most))
        velocity = schedule.momentum * velocity + unit(gradient)
        moved = rays.scaled(pixels, radius)
        pixels = rays.ball(radius).step(moved, _free(moved, velocity), share, rays.clean)
    return Walk(pixels, radius, velocity, target, estimate, best, found)


def _more_promising(one: Walk, other: Walk) -> Walk:
    """It goes on with the nearest mistake of both."""
    second, nearer = other.estimate < one.estimate, other.found < one.found
    walk = Walk(*(where(second, b, a) for a, b in zip(one, other, strict=True)))
    best, found = where(nearer, other.best, one.best), one.found.minimum(other.found)
    return walk._replace(best=best, found=found)


def _from_random_start(rays: Rays, known: Tensor, steps: int) -> Tensor:
    """PGD on the cross-entropy, in the ball that reaches `known`."""
    ball = rays.ball(radius := rays.size(known))
    pixels, velocity = ball.random_start(rays.clean, 0, 1), torch.zeros_like(known)
    best, highest = known, rays.slack
    for step in range(steps):
        logits, gradient = _ascent(rays, pixels, partial(log_odds_against, labels=rays.labels))
        higher = (lead := margin(logits, rays.labels)) > highest
        best, highest = where(higher, pixels, best), torch.where(higher, lead, highest)
        velocity = RESTART.momentum * velocity + unit(gradient)
        share = RESTART.share(step / steps)
        pixels = ball.step(pixels, _free(pixels, velocity), share, rays.clean)
    return where(highest > rays.slack, rays.boundary(best, radius), known)


def _ascent(rays: Rays, pixels: Tensor, aim: Aim) -> tuple[Tensor, Tensor]:
    logits = rays.logits(pixels := pixels.detach().requires_grad_())
    (gradient,) = torch.autograd.grad(aim(logits).sum(), pixels)
    return logits.detach().to(pixels.dtype), gradient.nan_to_num(0, 0, 0)


def _free(pixels: Tensor, direction: Tensor) -> Tensor:
    """Without what would push a pixel past black or white."""
    if pixels.ndim == 2:
        return direction
    return direction * torch.where(direction > 0, pixels < 1, pixels > 0)
