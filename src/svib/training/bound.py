"""Barber and Agakov's lower bound on mutual information, with a Gaussian decoder."""

import math

import torch
from torch import Tensor

MOST_COMPONENTS = 32
EXAMPLES_A_COMPONENT = 8
# Of the target's variance. An exact copy would otherwise hold infinitely much.
LEAST_VARIANCE = 1e-5


def barber_agakov(
    target: Tensor, mean: Tensor, variance: Tensor, entropy: float | Tensor = 0.0
) -> Tensor:
    """I(target; source) >= H(target) + E log N(target; mean, variance), in nats.

    `target` and `mean` are [examples, dimensions], and `mean` is any function of the source.
    `variance` is [dimensions]. `entropy` is H(target), which training can leave out.
    """
    errors = (target - mean).square().mean(0)
    return entropy - 0.5 * (errors / variance + (2 * math.pi * variance).log()).sum()


def fitted_bound(
    target: Tensor,
    source: Tensor,
    held_target: Tensor,
    held_source: Tensor,
    components: int = MOST_COMPONENTS,
) -> float:
    """The bound on held-out pairs, with a linear decoder that is fitted to the first two.

    All are [examples, dimensions]. Both sides are cut to leading principal components, the target
    to at most `components`, which can only lower the information. H(target) is taken to be a
    Gaussian's, so for other data this is an estimate and no strict bound.
    """
    examples = len(target)
    most = min(components, min(examples, len(held_target)) // EXAMPLES_A_COMPONENT)
    if most < 1:
        raise ValueError(f"needs {EXAMPLES_A_COMPONENT} examples to fit and as many held out")
    target, held_target = _whitened(target, held_target, most)
    source, held_source = _whitened(source, held_source, examples // EXAMPLES_A_COMPONENT)
    slope, fitted = source.T @ target / examples, source.shape[1] + 1
    residual = target - source @ slope
    # Along these axes a diagonal variance loses nothing against a full one.
    spread, axes = torch.linalg.eigh(residual.T @ residual / (examples - fitted))
    # New examples also meet the error of the fit.
    variance = (spread * (1 + fitted / (examples - fitted))).clamp(min=LEAST_VARIANCE)
    centred = held_target - held_target.mean(0)
    entropy = 0.5 * (2 * math.pi * math.e * centred.T @ centred / len(centred)).logdet()
    return float(barber_agakov(held_target @ axes, held_source @ slope @ axes, variance, entropy))


def _whitened(values: Tensor, held: Tensor, most: int) -> tuple[Tensor, Tensor]:
    """Both, in the leading principal components of `values` that are more than rounding."""
    centre = values.double().mean(0)
    _, sizes, axes = torch.linalg.svd(values - centre, full_matrices=False)
    count = min(most, int((sizes > 1e-6 * values.double().norm()).sum()))
    scaled = axes[:count].T * math.sqrt(len(values)) / sizes[:count]
    return (values - centre) @ scaled, (held - centre) @ scaled
