"""AutoAttack (Croce and Hein 2020) at its standard strength, through `pyautoattack`."""

import logging
from collections.abc import Iterator
from typing import Any

from torch import Tensor, nn

from svib.attacks.base import Assignment, Budget, Proposal
from svib.attacks.head_by_head import head_by_head
from svib.attacks.image.budget import balls
from svib.attacks.image.square import fit_to_any_shape
from svib.attacks.libraries import require
from svib.classifier import Panel
from svib.config.attacks import AutoAttackConfig


def budgets(config: AutoAttackConfig) -> list[Budget]:
    require("pyautoattack")
    return balls(config)


def build(config: AutoAttackConfig, epsilon: float, model: nn.Module, classes: int) -> Any:
    from pyautoattack import AutoAttack

    norm, device = config.norm.capitalize(), next(model.parameters()).device
    attack = AutoAttack(model, norm=norm, eps=epsilon, seed=config.seed, device=device)
    attack.apgd_targeted.n_target_classes = attack.fab.n_target_classes = min(9, classes - 1)
    fit_to_any_shape(attack.square)
    if classes < 4:
        # The targeted loss divides by a gap among the top four logits. Its numerator, the
        # target's lead, serves on its own.
        def lead(logits: Tensor, labels: Tensor) -> Tensor:
            targets = attack.apgd_targeted.y_target
            return (logits.gather(1, targets[:, None]) - logits.gather(1, labels[:, None]))[:, 0]

        attack.apgd_targeted.dlr_loss_targeted = lead
        attack.logger = logging.Logger(__name__, logging.ERROR)  # It would warn of that loss.
    return attack


def propose(
    config: AutoAttackConfig, panel: Panel, work: Assignment[Tensor]
) -> Iterator[Proposal[Tensor]]:
    def run(model: nn.Module, pixels: Tensor, labels: Tensor) -> list[Tensor]:
        return [
            build(config, epsilon, model, panel.classes).run_standard_evaluation(pixels, labels)[0]
            if epsilon
            else pixels
            for epsilon in config.epsilon
        ]

    return head_by_head(run, config.seed, panel, work)
