"""Budgets on pixels."""

import math

import torch
from torch import Tensor

from svib.attacks.base import Budget
from svib.config.attacks import BallConfig

ORDERS = {"linf": math.inf, "l2": 2, "l1": 1}


def norm_ball(norm: str, radius: float = math.inf) -> Budget:
    """Images, with pixels in [0, 1], each within `radius` of its own clean image."""

    def distance(clean: Tensor, proposed: Tensor) -> Tensor:
        proposed = proposed.detach().cpu().double().flatten(1)
        length = torch.linalg.vector_norm(proposed - clean.flatten(1), ORDERS[norm], dim=1)
        return torch.where(((proposed >= 0) & (proposed <= 1)).all(1), length, math.inf)

    return Budget(norm, distance, radius)


def balls(config: BallConfig) -> list[Budget]:
    return [norm_ball(config.norm, epsilon) for epsilon in config.epsilon]
