"""The noise of heads that predict by sampling. Heads that predict from the mean ignore it.

An attacker averages over many fixed draws (expectation over transformation, EOT), and the evaluator
uses a draw that the attacker never sees.
"""

import math
from functools import cache
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from svib.models.bank import Bank
from svib.numerics.invariance import stream

EOT_DRAWS = 32
MAX_VALUES_AT_ONCE = 2**24


def sampled_logits(bank: Bank, features: Tensor) -> Tensor:
    """Logits [heads, rows, classes], with noise from PyTorch's global generator."""
    if not bank.samples:
        return bank.forward(features)
    return _sample(bank, features, torch.randn(len(features), 1, *_shape(bank)))[0]


def eval_logits(bank: Bank, features: Tensor, examples: NDArray[Any]) -> Tensor:
    """Logits [heads, rows, classes]. The noise follows from each row's example id, so an input
    gets one verdict however often it is evaluated, and more attacks are not more chances."""
    if not bank.samples:
        return bank.forward(features)
    noise = [stream(i, "judge").standard_normal((1, *_shape(bank)), np.float32) for i in examples]
    return _sample(bank, features, torch.from_numpy(np.stack(noise)))[0]


def attack_logits(bank: Bank, features: Tensor) -> Tensor:
    """Logits [draws, heads, rows, classes]."""
    if not bank.samples:
        return bank.forward(features)[None]
    return _sample(bank, features, _eot_noise(_shape(bank), features.device))


def expected(draws: Tensor) -> Tensor:
    """The logits of the average prediction, over the first axis."""
    if len(draws) == 1:
        return draws[0]
    # Along the last axis, where the order of the sum does not depend on the number of rows.
    return draws.movedim(0, -1).contiguous().logsumexp(-1) - math.log(len(draws))


def _shape(bank: Bank) -> tuple[int, int]:
    return bank.samples, bank.weights["mean_bias"].shape[-1]


@cache
def _eot_noise(shape: tuple[int, int], device: torch.device) -> Tensor:
    half = stream(0, "rehearsal").standard_normal((1, EOT_DRAWS // 2, *shape), np.float32)
    # Mirrored pairs have a mean of exactly zero.
    return torch.from_numpy(np.concatenate([half, -half], axis=1)).to(device)


def _sample(bank: Bank, features: Tensor, noise: Tensor) -> Tensor:
    noise = noise.to(features).expand(len(features), -1, -1, -1)
    rows = max(1, MAX_VALUES_AT_ONCE // (len(bank) * noise[0].numel()))
    return torch.cat(list(map(bank.sample, features.split(rows), noise.split(rows))), dim=2)
