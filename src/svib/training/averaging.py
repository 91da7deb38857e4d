"""An exponential moving average of a bank's weights, as Deep VIB predicts with."""

import math

from svib.core.arrays import prefixed
from svib.models.bank import Bank, Weights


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
