"""The one loss: equation 14 of the paper, with the exact entropy.

cross_entropy + w * rate - lambda * entropy
"""

from typing import NamedTuple

from torch import Tensor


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
    """One head on one batch, as an objective's custom loss sees it.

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
