"""The product of a bank's layer."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from svib.numerics import onednn
from svib.numerics.precision import current, lowered

# From this many weights a head, a call for each head beats one batched call.
WIDE = 2**16

Update = Callable[[int, Tensor], None]
"""Takes a head's place in the bank and the gradient of its weights, and changes them."""


def is_wide(weight: Tensor) -> bool:
    """It follows from one head's shape, so that a head's bits do not depend on its bank."""
    large = weight.ndim == 3 and weight[0].numel() >= WIDE
    return large and onednn.suits(weight) and current() != "bfloat16"


def affine(values: Tensor, weight: Tensor, bias: Tensor | None, update: Update | None) -> Tensor:
    """[heads, rows, in] by `weight` [heads, in, out], plus `bias` [heads, out].

    With `update`, each head's gradient is used while it is in the cache, and none is kept.
    """
    if update:
        product: Tensor = _HeadByHead.apply(values, weight, bias, update)
        return product
    if not weight.requires_grad:
        return _batched(values, weight, bias)
    if len(weight) == 1 and weight.is_cpu and weight.numel() < WIDE:
        # One head alone would take another routine, so it gets a twin.
        twins = (p if p is None else torch.cat([p, p.detach()]) for p in (values, weight, bias))
        return lowered(_batched, *twins)[:1]  # type: ignore[arg-type]
    return lowered(_batched, values, weight, bias)


def _batched(values: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    return values.bmm(weight) if bias is None else torch.baddbmm(bias.unsqueeze(1), values, weight)


class _HeadByHead(torch.autograd.Function):
    """Each product is laid out so that oneDNN reads the weights where they lie."""

    @staticmethod
    def forward(
        context: Any, values: Tensor, weight: Tensor, bias: Tensor | None, update: Update
    ) -> Tensor:
        context.save_for_backward(values, weight)
        context.update = update
        biases = [None] * len(weight) if bias is None else bias
        return torch.stack(list(map(onednn.linear, values, weight.mT, biases)))

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        (values, weight), gradient = context.saved_tensors, gradient.contiguous()
        for_values, _, for_bias, _ = context.needs_input_grad
        before = []
        for head, (inputs, matrix, after) in enumerate(zip(values, weight, gradient, strict=True)):
            if for_values:
                before.append(onednn.linear(matrix, after).T)
            context.update(head, onednn.linear(inputs.T, after.T))
        return (
            torch.stack(before) if for_values else None,
            None,
            gradient.sum(1) if for_bias else None,
            None,
        )
