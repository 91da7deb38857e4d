"""The losses of a bank on one batch."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from svib.core.errors import UserError
from svib.models.bank import Bank
from svib.objectives.base import HeadSpec
from svib.objectives.loss import (
    Coefficients,
    Step,
    Terms,
    cross_entropy,
    divergence,
    log_ratio,
    terms,
)


def coefficients(heads: Sequence[HeadSpec], epoch: int, epochs: int) -> Tensor:
    """The fields of `Coefficients`, stacked as [4, heads, 1]."""
    rows = [(*head.weights(epoch, epochs), float(head.marginal is not None)) for head in heads]
    return torch.tensor(rows, dtype=torch.float64).T.unsqueeze(-1)


def loss(
    bank: Bank,
    features: Tensor,
    labels: Tensor,
    noise: Tensor,
    weight: Coefficients,
    sampled_rate: bool = False,
    custom: Callable[[Step], Tensor] | None = None,
) -> Terms:
    """From `features` [heads, batch, width], `labels` [heads, batch] and standard normal `noise`
    [heads, batch, latent]. `custom` gives other losses, from a step with an axis for the heads."""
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
    if custom is None:
        return found
    scale = torch.ones_like(mean) if scale is None else scale
    plain = cross_entropy(log_p, one_hot, torch.zeros_like(weight.smoothing))
    losses = custom(Step(logits, labels, latent, mean, scale, plain, found.rate, found.entropy))
    # The optimiser needs a gradient for every weight, whichever ones that loss reads.
    return found._replace(loss=losses + 0 * (plain + rate), cross_entropy=plain)


def custom_losses(heads: Sequence[HeadSpec], progress: float, step: Step) -> Tensor:
    """[heads, batch]. Each function sees one head, so it cannot mix them."""
    losses = []
    for head, *parts in zip(heads, *step[:-1], strict=True):
        assert head.definition.loss
        found = head.definition.loss(Step._make([*parts, progress]), **head.knobs)
        if not isinstance(found, Tensor) or found.shape not in ((), step.labels.shape[1:]):
            raise UserError(
                f"the loss of {head.objective} should return a tensor with a value for each "
                "example, or their mean"
            )
        if not found.requires_grad:
            raise UserError(f"the loss of {head.objective} has no gradient; detach nothing in it")
        losses.append(found.expand(step.labels.shape[1:]))
    return torch.stack(losses)
