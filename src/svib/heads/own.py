"""The user's own objectives in a bank."""

from collections.abc import Sequence

import torch
from torch import Tensor

from svib.errors import UserError
from svib.heads.loss import Step
from svib.heads.objectives import HeadSpec


def own_losses(heads: Sequence[HeadSpec], progress: float, step: Step) -> Tensor:
    """[heads, batch]. Each function sees one head, so it cannot mix them."""
    losses = []
    for head, *parts in zip(heads, *step[:-1], strict=True):
        assert head.own
        assert head.own.loss
        found = head.own.loss(Step._make([*parts, progress]), **head.knobs)
        if not isinstance(found, Tensor) or found.shape not in ((), step.labels.shape[1:]):
            raise UserError(
                f"the loss of {head.objective} should return a tensor with a value for each "
                "example, or their mean"
            )
        if not found.requires_grad:
            raise UserError(f"the loss of {head.objective} has no gradient; detach nothing in it")
        losses.append(found.expand(step.labels.shape[1:]))
    return torch.stack(losses)
