"""Fused Adam on a bank, with a state that can be saved and restored head by head."""

import torch
from torch import Tensor

from svib.arrays import prefixed, section
from svib.heads.bank import Bank, Weights
from svib.invariance import BLOCK, whole_blocks

MOMENTS = ("exp_avg", "exp_avg_sq")


class BankAdam:
    """`lr` is read at each step. The moments are those after `steps` steps, once restored."""

    def __init__(self, bank: Bank, lr: Tensor, betas: tuple[float, float], steps: int) -> None:
        self._weights = dict(bank.requires_grad_().weights.items())
        self._leaves = {
            name: _in_whole_blocks(value) if value.is_cpu and value[0].numel() % BLOCK else value
            for name, value in self._weights.items()
        }
        self._adam = torch.optim.Adam(
            self._leaves.values(), lr, betas, fused=True, capturable=lr.is_cuda
        )
        for leaf in self._leaves.values():
            count = torch.tensor(min(steps, 2**24), dtype=torch.float32, device=leaf.device)
            self._adam.state[leaf] = {"step": count, **{m: torch.zeros_like(leaf) for m in MOMENTS}}

    def step(self) -> None:
        self._adam.step()
        for name, value in self._weights.items():
            if self._leaves[name] is value:
                value.grad = None
            elif value.grad is not None:
                value.grad.zero_()

    def state(self, head: int) -> Weights:
        """One head's weights and moments, as views."""
        state = prefixed("weights", {name: w.detach()[head] for name, w in self._weights.items()})
        for name, value in self._weights.items():
            for moment in MOMENTS:
                flat = self._adam.state[self._leaves[name]][moment].view(-1)
                state[f"{moment}/{name}"] = flat[: value.numel()].view_as(value)[head]
        return state

    def is_finite(self, head: int) -> bool:
        # A gradient that overflows when squared leaves its weight finite, but stuck for good.
        state = self.state(head)
        parts = (*section("weights", state).values(), *section("exp_avg_sq", state).values())
        return bool(torch.stack([part.isfinite().all() for part in parts]).all())


def _in_whole_blocks(weight: Tensor) -> Tensor:
    """A flat tensor that `weight` and its gradient become the start of. The fused kernel rounds
    a last partial vector differently, which would set the bank's last head apart."""
    leaf = weight.new_zeros(whole_blocks(weight.numel()))
    leaf.grad = torch.zeros_like(leaf)
    weight.data = leaf[: weight.numel()].view_as(weight).copy_(weight.detach())
    weight.grad = leaf.grad[: weight.numel()].view_as(weight)
    return leaf
