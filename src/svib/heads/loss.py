"""The one loss: equation 14 of the paper, with the exact entropy.

cross_entropy + w * rate - lambda * entropy
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from svib.heads.bank import Bank
from svib.heads.objectives import HeadSpec


class Coefficients(NamedTuple):
    """What makes each head of a bank follow its own objective. Each is [heads, 1]."""

    rate: Tensor
    entropy: Tensor
    smoothing: Tensor
    noise: Tensor


class Terms(NamedTuple):
    """Of each example, as [heads, batch]. `rate` and `entropy` are without their weights, and a
    head without noise has a rate of zero."""

    loss: Tensor
    cross_entropy: Tensor
    rate: Tensor
    entropy: Tensor


class Step(NamedTuple):
    """One head on one batch, as the user's own objective sees it.

    `logits` is [batch, classes]. `latent` is the sample that they come from, and it, `mean` and
    `scale` are [batch, latent]. The rest is [batch]; `rate` is zero without a marginal.
    `progress` is the share of the epochs that are done.
    """

    logits: Tensor
    labels: Tensor
    latent: Tensor
    mean: Tensor
    scale: Tensor
    cross_entropy: Tensor
    rate: Tensor
    entropy: Tensor
    progress: float = 0.0


def coefficients(heads: Sequence[HeadSpec], epoch: int, epochs: int) -> Tensor:
    """The fields of `Coefficients`, stacked as [4, heads, 1]."""
    rows = [
        (
            head.rate_weight(epoch, epochs),
            head.knobs.get("lambda", 0.0),
            head.knobs.get("smoothing", 0.0),
            float(head.marginal is not None),
        )
        for head in heads
    ]
    return torch.tensor(rows, dtype=torch.float64).T.unsqueeze(-1)


def loss(
    bank: Bank,
    features: Tensor,
    labels: Tensor,
    noise: Tensor,
    weight: Coefficients,
    sampled_rate: bool = False,
    own: Callable[[Step], Tensor] | None = None,
) -> Terms:
    """From `features` [heads, batch, width], `labels` [heads, batch] and standard normal `noise`
    [heads, batch, latent]. `own` gives other losses, from a step with an axis for the heads."""
    mean, scale = bank.encode(features)
    noise = noise * weight.noise.unsqueeze(-1)
    latent = mean + (noise if scale is None else scale * noise)
    log_p = (logits := bank.classify(latent)).log_softmax(-1)

    classes = torch.arange(log_p.shape[-1], device=labels.device)
    one_hot = (labels.unsqueeze(-1) == classes).to(log_p.dtype)
    centre = bank.centres(one_hot)
    if sampled_rate and centre is not None:
        rate = log_ratio(latent - centre, noise, scale)
    else:
        rate = divergence(mean if centre is None else mean - centre, scale)

    found = terms(log_p, one_hot, rate, weight)
    if own is None:
        return found
    scale = torch.ones_like(mean) if scale is None else scale
    plain = cross_entropy(log_p, one_hot, torch.zeros_like(weight.smoothing))
    losses = own(Step(logits, labels, latent, mean, scale, plain, found.rate, found.entropy))
    # The optimiser needs a gradient for every weight, whichever ones that loss reads.
    return found._replace(loss=losses + 0 * (plain + rate), cross_entropy=plain)


def terms(log_p: Tensor, one_hot: Tensor, rate: Tensor, weight: Coefficients) -> Terms:
    fit, spread = cross_entropy(log_p, one_hot, weight.smoothing), entropy(log_p)
    return Terms(
        fit + weight.rate * rate - weight.entropy * spread, fit, weight.noise * rate, spread
    )


def cross_entropy(log_p: Tensor, one_hot: Tensor, smoothing: Tensor) -> Tensor:
    return -(1 - smoothing) * (one_hot * log_p).sum(-1) - smoothing * log_p.mean(-1)


def entropy(log_p: Tensor) -> Tensor:
    return -(log_p.exp() * log_p).sum(-1)


def divergence(offset: Tensor, scale: Tensor | None) -> Tensor:
    """KL(N(offset, scale^2) || N(0, I))."""
    twice = offset.square()
    if scale is not None:
        twice = twice + scale.square() - 1 - 2 * scale.log()
    return 0.5 * twice.sum(-1)


def log_ratio(offset: Tensor, noise: Tensor, scale: Tensor | None) -> Tensor:
    """log e(z|x) - log b(z|y) at the sample z that `noise` gave, `offset` from b's mean."""
    ratio = 0.5 * (offset.square() - noise.square())
    return (ratio if scale is None else ratio - scale.log()).sum(-1)
