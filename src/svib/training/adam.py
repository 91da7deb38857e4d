"""Fused Adam and weight averaging on a bank, with a state that is saved head by head."""

import math
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.optim.adam import adam

from svib.core.arrays import prefixed, section
from svib.models.bank import Bank, Weights
from svib.models.products import Update, is_wide
from svib.numerics.invariance import BLOCK, whole_blocks

MOMENTS = ("exp_avg", "exp_avg_sq")
EPSILON = 1e-8


class BankAdam:
    """`lr` is read at each step. The moments are those after `steps` steps, once restored.

    The backward pass calls `updates` for the wide layers, and `step` moves the rest.
    """

    def __init__(self, bank: Bank, lr: Tensor, betas: tuple[float, float], steps: int) -> None:
        self._weights = dict(bank.requires_grad_().weights.items())
        self._lr, self._betas = lr, betas
        count = torch.tensor(min(steps, 2**24), dtype=torch.float32, device=lr.device)
        self._moments: dict[str, list[Tensor]] = {}
        self._leaves: dict[str, Tensor] = {}
        self.updates: dict[str, Update] = {}
        for name, value in self._weights.items():
            wide = is_wide(value)
            ragged = value.is_cpu and not wide and value[0].numel() % BLOCK
            leaf = _in_whole_blocks(value) if ragged else value
            self._moments[name] = [torch.zeros_like(leaf) for _ in MOMENTS]
            if wide:
                parts = zip(value.detach(), *self._moments[name], strict=True)
                self.updates[name] = partial(self._update, [(*p, count.clone()) for p in parts])
            else:
                self._leaves[name] = leaf
        self._counts = [count.clone() for _ in self._leaves]

    def step(self) -> None:
        leaves = list(self._leaves.values())
        first, second = map(list, zip(*map(self._moments.get, self._leaves), strict=True))
        self._adam(leaves, [leaf.grad for leaf in leaves], first, second, self._counts)
        for name, leaf in self._leaves.items():
            if leaf is self._weights[name]:
                leaf.grad = None
            elif leaf.grad is not None:
                leaf.grad.zero_()

    def _update(self, heads: list[tuple[Tensor, ...]], head: int, gradient: Tensor) -> None:
        weight, first, second, count = heads[head]
        self._adam([weight], [gradient], [first], [second], [count])

    @torch.no_grad()
    def _adam(self, *tensors: list[Any]) -> None:
        weights, gradients, first, second, counts = tensors
        adam(
            *(weights, gradients, first, second, [], counts),
            lr=self._lr,
            beta1=self._betas[0],
            beta2=self._betas[1],
            eps=EPSILON,
            weight_decay=0,
            amsgrad=False,
            maximize=False,
            fused=True,
            capturable=self._lr.is_cuda,
        )

    def state(self, head: int) -> Weights:
        """One head's weights and moments, as views."""
        state = prefixed("weights", {name: w.detach()[head] for name, w in self._weights.items()})
        for name, value in self._weights.items():
            for moment, stored in zip(MOMENTS, self._moments[name], strict=True):
                state[f"{moment}/{name}"] = stored.view(-1)[: value.numel()].view_as(value)[head]
        return state

    def is_finite(self, head: int) -> bool:
        # A gradient that overflows when squared leaves its weight finite, but stuck for good.
        state = self.state(head)
        parts = (*section("weights", state).values(), *section("exp_avg_sq", state).values())
        return bool(torch.stack([end for part in parts for end in part.aminmax()]).isfinite().all())


def _in_whole_blocks(weight: Tensor) -> Tensor:
    """A flat tensor that `weight` and its gradient become the start of. The fused kernel rounds
    a last partial vector differently, which would set the bank's last head apart."""
    leaf = weight.new_zeros(whole_blocks(weight.numel()))
    leaf.grad = torch.zeros_like(leaf)
    weight.data = leaf[: weight.numel()].view_as(weight).copy_(weight.detach())
    weight.grad = leaf.grad[: weight.numel()].view_as(weight)
    return leaf


class Average:
    """It forgets the initial weights at once, as Adam's moments forget their zeros. With a `decay`
    of None it does nothing. `steps` have been taken, once its state is restored."""

    def __init__(self, bank: Bank, decay: float | None, steps: int) -> None:
        self._decay = decay
        self._weights = {name: w.detach() for name, w in bank.weights.items()} if decay else {}
        self._means = {name: w.clone() for name, w in self._weights.items()}
        self._steps = bank.weights["classifier_bias"].new_tensor(min(steps, 2**24))
        self._pairs = [(self._means[name], w) for name, w in self._weights.items()]
        if self._steps.is_cpu:
            # A tensor's last few elements round differently, so each head's are its own.
            self._pairs = [pair for both in self._pairs for pair in zip(*both, strict=True)]

    def step(self) -> None:
        if self._decay:
            # The newest weights' share of 1 + decay + ... + decay^(steps - 1).
            rate = math.log(self._decay)
            share = math.expm1(rate) / (rate * self._steps.add_(1)).expm1()
            for mean, weight in self._pairs:
                mean.lerp_(weight, share)

    def state(self, head: int) -> Weights:
        return prefixed("average", {name: mean[head] for name, mean in self._means.items()})

    def apply(self) -> None:
        for mean, weight in self._pairs:
            weight.copy_(mean)
