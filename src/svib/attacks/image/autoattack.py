"""AutoAttack (Croce and Hein 2020) at its standard strength, through `pyautoattack`."""

from svib.core.lazy import __lazy_modules__

import logging
from collections.abc import Iterator
from typing import Any, cast

from torch import Tensor, nn

from svib.attacks.base import BallAttack, Passes
from svib.attacks.budgets import Budget
from svib.attacks.head_by_head import head_by_head
from svib.attacks.image.square import fit_to_any_shape
from svib.attacks.libraries import require
from svib.attacks.proposals import Assignment, Proposal
from svib.core.section import Seed
from svib.data.examples import Examples
from svib.models.classifier import Classifiers


class AutoAttack(BallAttack):
    inputs = ("image",)
    library = "pyautoattack"

    seed: Seed = 0

    def budgets(self) -> list[Budget]:
        require(self.library)
        return super().budgets()

    def propose(
        self, classifiers: Classifiers, work: Assignment[Tensor]
    ) -> Iterator[Proposal[Tensor]]:
        def run(model: nn.Module, pixels: Tensor, labels: Tensor) -> list[Tensor]:
            def at(epsilon: float) -> Tensor:
                attack = self.build(epsilon, model, classifiers.classes)
                return cast(Tensor, attack.run_standard_evaluation(pixels, labels)[0])

            return [at(epsilon) if epsilon else pixels for epsilon in self.epsilon]

        return head_by_head(run, self.seed, classifiers, work)

    def passes(self, backbone: Any, sample: Examples) -> Passes:
        return Passes(forward=5000, gradient=100 * (1 + 9 + 9))

    def build(self, epsilon: float, model: nn.Module, classes: int) -> Any:
        import pyautoattack

        norm, device = self.norm.capitalize(), next(model.parameters()).device
        attack = pyautoattack.AutoAttack(
            model, norm=norm, eps=epsilon, seed=self.seed, device=device
        )
        attack.apgd_targeted.n_target_classes = attack.fab.n_target_classes = min(9, classes - 1)
        fit_to_any_shape(attack.square)
        if classes < 4:
            # The targeted loss divides by a gap among the top four logits. Its numerator, the
            # target's lead, serves on its own.
            def lead(logits: Tensor, labels: Tensor) -> Tensor:
                targets = attack.apgd_targeted.y_target
                return (logits.gather(1, targets[:, None]) - logits.gather(1, labels[:, None]))[
                    :, 0
                ]

            attack.apgd_targeted.dlr_loss_targeted = lead
            attack.logger = logging.Logger(__name__, logging.ERROR)  # It would warn of that loss.
        return attack


ATTACK = AutoAttack
