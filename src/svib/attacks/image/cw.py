"""The targeted L2 attack of Carlini and Wagner (2017), with a search on c for each example."""

from svib.core.lazy import __lazy_modules__

import math
from collections.abc import Callable, Iterator
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor

from svib.attacks.base import ClassIndex, ImageAttack, Passes
from svib.attacks.budgets import Budget, norm_ball
from svib.attacks.image.losses import rounding_margin
from svib.attacks.proposals import Assignment, Proposal
from svib.core.arrays import Arrays
from svib.core.section import Count, NonNegative, Positive
from svib.data.examples import Examples
from svib.models.backbones.packed import row_gradient
from svib.models.classifier import Classifiers
from svib.numerics.invariance import squared_length

# A network flattens along the way, so it needs a larger c than its tangent does.
HEADROOM = 5
# More momentum overshoots the boundary, and ends farther away in as many steps.
ADAM_BETAS = (0.5, 0.999)
ADAM_EPSILON = 1e-8
# A search that keeps this share of the shortfall has stalled, and this many in a row are stuck.
STALL = 0.9
PATIENCE = 2


class CarliniWagner(ImageAttack):
    inputs = ("image",)
    from_paper: ClassVar[bool] = True

    target: ClassIndex
    searches: Count = 10
    steps: Count = 1000
    lr: Positive = 0.005
    initial_c: Positive | None = None
    confidence: NonNegative = 0.0

    def target_class(self) -> int:
        return self.target

    def budgets(self) -> list[Budget]:
        return [norm_ball("l2")]

    def propose(
        self, classifiers: Classifiers, work: Assignment[Tensor]
    ) -> Iterator[Proposal[Tensor]]:
        """Pairs of head and example share batches, whichever head they belong to."""
        for pairs in work.todo.nonzero().split(classifiers.backbone.batch_size):
            if len(pairs):
                yield Proposal(pairs[:, 0], pairs[:, 1], _nearest(self, classifiers, work, pairs))

    def passes(self, backbone: Any, sample: Examples) -> Passes:
        return Passes(gradient=self.searches * self.steps)


ATTACK = CarliniWagner


def _nearest(
    config: CarliniWagner, classifiers: Classifiers, work: Assignment[Tensor], pairs: Tensor
) -> Tensor:
    heads, rows = pairs.T
    clean = work.inputs[rows].to(classifiers.backbone.device)
    search = Search(
        lambda pixels: classifiers.logits(classifiers.backbone(pixels), heads), clean, config
    )
    total, done = config.searches * config.steps, 0
    if "pairs" in work.held and np.array_equal(work.held["pairs"], pairs):
        done = int(work.held["steps"])
        for name in search.state():
            setattr(search, name, torch.from_numpy(work.held[name]).to(clean.device))
        work.advance(len(clean) * done / total)

    def state() -> Arrays:
        tensors = {name: value.cpu().numpy() for name, value in search.state().items()}
        return tensors | {"pairs": pairs.numpy(), "steps": np.array(done)}

    while done < total:
        search.step(done % config.steps)
        done += 1
        if done % config.steps == 0:
            search.next_c()
        work.advance(len(clean) / total)
        work.tick(state)
    return search.best


class Search:
    """For each image the nearest one found in the target class, or else the nearest miss.

    Minimises `distance^2 + c * max(shortfall, 0)` with Adam. Pixels are clipped to the box, since
    the tanh change of variables all but freezes those at 0 or 1, which is most of a digit.
    Each value of c starts where the last one ended. `classify` gives logits [draws, images,
    classes], and the target must lead in every draw.
    """

    def __init__(
        self, classify: Callable[[Tensor], Tensor], clean: Tensor, config: CarliniWagner
    ) -> None:
        self._classify, self._clean, self._config = classify, clean, config
        pixels = clean.clone().requires_grad_()
        logits = classify(pixels)
        self._lead = config.confidence + rounding_margin(logits[0])
        self._likely_c = HEADROOM * _tangent_c(self._shortfall(logits), pixels)
        c = self._likely_c
        self.c = c if config.initial_c is None else torch.full_like(c, config.initial_c)
        self.too_low = self.stalls = torch.zeros_like(c)
        self.enough = self.best_squared = self.best_short = torch.full_like(c, math.inf)
        self.pixels = self.best = clean
        self.noise = torch.Generator().manual_seed(0).get_state()
        self._begin()

    def state(self) -> dict[str, Tensor]:
        """The attributes that change as the search goes on."""
        return {name: value for name, value in vars(self).items() if not name.startswith("_")}

    def _begin(self) -> None:
        self.first_moment = self.second_moment = torch.zeros_like(self._clean)
        self.reached, self.earlier_short = torch.zeros_like(self.c).bool(), self.best_short

    def _shortfall(self, logits: Tensor) -> Tensor:
        is_target = torch.arange(logits.shape[-1], device=logits.device) == self._config.target
        rival = logits.masked_fill(is_target, -math.inf).amax(-1)
        return (rival - logits[..., self._config.target]).amax(0) + self._lead

    def step(self, step: int) -> None:
        pixels, steps = self.pixels.detach().requires_grad_(), self._config.steps
        short = self._shortfall(self._classify(pixels)).relu()
        squared = squared_length(pixels - self._clean)
        gradient = row_gradient((squared + self.c * short).sum(), pixels, short != 0)
        short, squared = short.detach(), squared.detach()
        # Early successes may be left over from the last c.
        self.reached |= (short == 0) & (step >= steps // 2)
        better = (short < self.best_short) | ((short == 0) & (squared < self.best_squared))
        self.best_short = torch.where(better, short, self.best_short)
        self.best = _where(better, self.pixels, self.best)
        self.best_squared = torch.where(better, squared, self.best_squared)
        # Adam is spelled out, since PyTorch's rounds the last image of a batch differently.
        first, second = ADAM_BETAS
        self.first_moment = first * self.first_moment + (1 - first) * gradient
        self.second_moment = second * self.second_moment + (1 - second) * gradient.square()
        spread = (self.second_moment / (1 - second ** (step + 1))).sqrt() + ADAM_EPSILON
        # A falling step size lets a short run settle on the boundary.
        decay = (1 + math.cos(math.pi * step / steps)) / 2
        size = self._config.lr * decay / (1 - first ** (step + 1))
        self.pixels = (self.pixels - size * self.first_moment / spread).clamp(0, 1)

    def next_c(self) -> None:
        # A bottleneck head can go flat on the way, all its units off, and would pass for
        # robust. Where an ample c no longer helps, come from the other side: from noise.
        stalled = (self.c > self._likely_c) & (self.best_short > STALL * self.earlier_short)
        self.stalls = (self.stalls + 1) * stalled
        generator = torch.Generator().set_state(self.noise.cpu())
        elsewhere = torch.rand(self._clean.shape[1:], generator=generator).to(self._clean)
        self.noise = generator.get_state()
        stuck = (self.stalls > 0) & (self.stalls % PATIENCE == 0)
        self.pixels = _where(stuck, elsewhere, self.pixels)
        self.too_low = torch.where(self.reached, self.too_low, self.c)
        self.enough = torch.where(self.reached, self.c, self.enough)
        middle = torch.where(self.too_low > 0, (self.too_low * self.enough).sqrt(), self.enough / 3)
        self.c = torch.where(self.enough.isinf(), 10 * self.c, middle)
        self._begin()


def _tangent_c(short: Tensor, pixels: Tensor) -> Tensor:
    """The c that would just suffice if the classifier were linear. It follows the logits' scale,
    which differs between objectives."""
    (gradient,) = torch.autograd.grad(short.sum(), pixels)
    c = 2 * short.detach() / squared_length(gradient)
    return torch.where(c.isfinite(), c, 1.0)


def _where(images: Tensor, chosen: Tensor, other: Tensor) -> Tensor:
    return torch.where(images.view(-1, 1, 1, 1), chosen, other)
