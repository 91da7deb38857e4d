"""The user's own attack, one head at a time."""

from collections.abc import Iterator
from copy import deepcopy
from typing import Any

from torch import Tensor, nn

from svib.attacks.base import Assignment, Budget, Proposal
from svib.attacks.head_by_head import head_by_head
from svib.attacks.image.budget import norm_ball
from svib.attacks.libraries import seeded
from svib.attacks.text.budget import edit_ball
from svib.classifier import Panel
from svib.config.attacks import OwnAttackConfig
from svib.errors import UserError


def budgets(config: OwnAttackConfig) -> list[Budget]:
    if config.norm == "edits":
        return [edit_ball(epsilon) for epsilon in config.epsilon]
    return [norm_ball(config.norm, epsilon) for epsilon in config.epsilon]


def propose(
    config: OwnAttackConfig, panel: Panel, work: Assignment[Any]
) -> Iterator[Proposal[Any]]:
    def attacked(model: nn.Module, clean: Any, labels: Tensor, epsilon: float) -> Any:
        # Copies, since it may work in place. Seeded again, so that no epsilon affects another.
        with seeded(config.seed):
            found = config.function(model, *deepcopy((clean, labels)), epsilon, **config.options)
        if isinstance(clean, list):
            fits = isinstance(found, list) and [isinstance(t, str) for t in found] == [True] * len(
                clean
            )
            wanted = f"a list of {len(clean)} strings"
        else:
            fits = isinstance(found, Tensor) and found.shape == clean.shape
            wanted = f"a tensor of shape {list(clean.shape)}"
        if not fits:
            raise UserError(f"your attack should return {wanted}, like its inputs")
        return found if isinstance(found, list) else found.to(clean)

    def run(model: nn.Module, clean: Any, labels: Tensor) -> list[Any]:
        return [attacked(model, clean, labels, epsilon) for epsilon in config.epsilon]

    return head_by_head(run, config.seed, panel, work)
