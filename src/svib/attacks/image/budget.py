"""Budgets on pixels."""

import math

import torch
from torch import Tensor

from svib.attacks.base import Budget


def norm_ball(order: float, radius: float = math.inf) -> Budget:
    """Images, with pixels in [0, 1], each within `radius` of its own clean image."""

    def distance(clean: Tensor, proposed: Tensor) -> Tensor:
        proposed = proposed.detach().cpu().double().flatten(1)
        norm = torch.linalg.vector_norm(proposed - clean.flatten(1), order, dim=1)
        return torch.where(((proposed >= 0) & (proposed <= 1)).all(1), norm, math.inf)

    return Budget(distance, radius)
