"""Budgets on strings."""

import math

import torch
from rapidfuzz.distance import Levenshtein
from torch import Tensor

from svib.attacks.base import Budget


def edit_ball(edits: float = math.inf) -> Budget:
    """Texts within `edits` inserted, deleted or replaced characters of the clean one."""

    def distance(clean: list[str], proposed: list[str]) -> Tensor:
        pairs = zip(clean, proposed, strict=True)
        return torch.tensor([Levenshtein.distance(*pair) for pair in pairs], dtype=torch.float64)

    return Budget("edits", distance, edits)
