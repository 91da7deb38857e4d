"""The targeted L2 attack of Carlini and Wagner (2017), with a search on c for each example."""

import math
from collections.abc import Callable, Iterator

import torch
from torch import Tensor

from svib.attacks.base import Assignment, Budget, Proposal
from svib.attacks.image.budget import norm_ball
from svib.attacks.image.losses import rounding_margin
from svib.classifier import Panel
from svib.config.attacks import CwConfig
from svib.progress import Advance

# A network flattens along the way, so it needs a larger c than its tangent does.
HEADROOM = 5
# More momentum overshoots the boundary, and ends farther away in as many steps.
ADAM_BETAS = (0.5, 0.999)
# A search that keeps this share of the shortfall has stalled, and this many in a row are stuck.
STALL = 0.9
PATIENCE = 2


def budgets(config: CwConfig) -> list[Budget]:
    return [norm_ball("l2")]


def propose(config: CwConfig, panel: Panel, work: Assignment[Tensor]) -> Iterator[Proposal[Tensor]]:
    """Pairs of head and example share batches, whichever head they belong to."""
    pairs = work.todo.nonzero()
    for start in range(0, len(pairs), panel.backbone.batch_size):
        heads, rows = pairs[start : start + panel.backbone.batch_size].T

        def classify(pixels: Tensor, heads: Tensor = heads) -> Tensor:
            return panel.rehearse(panel.backbone(pixels), heads)

        clean = work.inputs[rows].to(panel.backbone.device)
        yield Proposal(heads, rows, nearest(classify, clean, config, work.advance))


def nearest(
    classify: Callable[[Tensor], Tensor], clean: Tensor, config: CwConfig, advance: Advance
) -> Tensor:
    """For each image the nearest one found in the target class, or else the nearest miss.

    Minimises `distance^2 + c * max(shortfall, 0)` with Adam. Pixels are clipped to the box, since
    the tanh change of variables all but freezes those at 0 or 1, which is most of a digit.
    Each value of c starts where the last one ended. `classify` gives logits [draws, images,
    classes], and the target must lead in every draw.
    """
    pixels = clean.clone().requires_grad_()
    logits = classify(pixels)
    lead = config.confidence + rounding_margin(logits[0])
    is_target = torch.arange(logits.shape[-1], device=clean.device) == config.target

    def shortfall(logits: Tensor) -> Tensor:
        rival = logits.masked_fill(is_target, -math.inf).amax(-1)
        return (rival - logits[..., config.target]).amax(0) + lead

    likely_c = HEADROOM * _tangent_c(shortfall(logits), pixels)
    c = likely_c if config.initial_c is None else torch.full_like(likely_c, config.initial_c)
    too_low = torch.zeros_like(c)
    enough = best_squared = best_short = torch.full_like(c, math.inf)
    stalls = torch.zeros_like(c)
    best, noise = clean, torch.Generator().manual_seed(0)
    for _ in range(config.searches):
        optimiser = torch.optim.Adam([pixels], config.lr, ADAM_BETAS)
        reached, earlier_short = torch.zeros_like(c, dtype=torch.bool), best_short
        for step in range(config.steps):
            short = shortfall(classify(pixels)).relu()
            squared = (pixels - clean).square().flatten(1).sum(1)
            optimiser.zero_grad()
            (squared + c * short).sum().backward()
            with torch.no_grad():
                # Early successes may be left over from the last c.
                reached |= (short == 0) & (step >= config.steps // 2)
                better = (short < best_short) | ((short == 0) & (squared < best_squared))
                best_short = torch.where(better, short, best_short)
                best = _where(better, pixels, best)
                best_squared = torch.where(better, squared, best_squared)
                # A falling step size lets a short run settle on the boundary.
                decay = (1 + math.cos(math.pi * step / config.steps)) / 2
                optimiser.param_groups[0]["lr"] = config.lr * decay
                optimiser.step()
                pixels.clamp_(0, 1)
            advance(len(clean) / (config.searches * config.steps))
        with torch.no_grad():
            # A bottleneck head can go flat on the way, all its units off, and would pass for
            # robust. Where an ample c no longer helps, come from the other side: from noise.
            stalls = (stalls + 1) * ((c > likely_c) & (best_short > STALL * earlier_short))
            elsewhere = torch.rand(clean.shape[1:], generator=noise).to(clean)
            pixels.copy_(_where((stalls > 0) & (stalls % PATIENCE == 0), elsewhere, pixels))
        too_low, enough = torch.where(reached, too_low, c), torch.where(reached, c, enough)
        middle = torch.where(too_low > 0, (too_low * enough).sqrt(), enough / 3)
        c = torch.where(enough.isinf(), 10 * c, middle)
    return best


def _tangent_c(short: Tensor, pixels: Tensor) -> Tensor:
    """The c that would just suffice if the classifier were linear. It follows the logits' scale,
    which differs between objectives."""
    (gradient,) = torch.autograd.grad(short.sum(), pixels)
    c = 2 * short.detach() / gradient.square().flatten(1).sum(1)
    return torch.where(c.isfinite(), c, 1.0)


def _where(images: Tensor, chosen: Tensor, other: Tensor) -> Tensor:
    return torch.where(images.view(-1, 1, 1, 1), chosen, other)
