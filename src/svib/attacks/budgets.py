"""How far an attack may move an input."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from rapidfuzz.distance import Levenshtein
from torch import Tensor

ORDERS = {"linf": math.inf, "l2": 2, "l1": 1}


@dataclass(frozen=True)
class Budget:
    """`distance` measures a batch of proposals against the clean inputs, one number each. It
    is infinite for a proposal that no limit would allow. Attacks whose budgets have one `norm`
    and one `limit` share a threat model."""

    norm: str
    distance: Callable[[Any, Any], Tensor]
    limit: float = math.inf


def norm_ball(norm: str, radius: float = math.inf) -> Budget:
    """Images, with pixels in [0, 1], or features, each within `radius` of its own clean one."""

    def distance(clean: Tensor, proposed: Tensor) -> Tensor:
        proposed = proposed.detach().cpu().double().flatten(1)
        length = torch.linalg.vector_norm(proposed - clean.flatten(1), ORDERS[norm], dim=1)
        allowed = ((proposed >= 0) & (proposed <= 1)).all(1) | (clean.ndim == 2)
        return torch.where(allowed, length, math.inf)

    return Budget(norm, distance, radius)


def edit_ball(edits: float = math.inf) -> Budget:
    """Texts within `edits` inserted, deleted or replaced characters of the clean one."""

    def distance(clean: list[str], proposed: list[str]) -> Tensor:
        pairs = zip(clean, proposed, strict=True)
        return torch.tensor([Levenshtein.distance(*pair) for pair in pairs], dtype=torch.float64)

    return Budget("edits", distance, edits)
