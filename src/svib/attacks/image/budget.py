"""Budgets on pixels."""

import math

import torch
from torch import Tensor

from svib.attacks.base import Budget
from svib.config.attacks import BallConfig

ORDERS = {"linf": math.inf, "l2": 2, "l1": 1}


def norm_ball(norm: str, radius: float = math.inf) -> Budget:
    """Images, with pixels in [0, 1], or features, each within `radius` of its own clean one."""

    def distance(clean: Tensor, proposed: Tensor) -> Tensor:
        proposed = proposed.detach().cpu().double().flatten(1)
        length = torch.linalg.vector_norm(proposed - clean.flatten(1), ORDERS[norm], dim=1)
        allowed = ((proposed >= 0) & (proposed <= 1)).all(1) | (clean.ndim == 2)
        return torch.where(allowed, length, math.inf)

    return Budget(norm, distance, radius)


def balls(config: BallConfig) -> list[Budget]:
    return [norm_ball(config.norm, epsilon) for epsilon in config.epsilon]
