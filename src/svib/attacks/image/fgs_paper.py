"""FGS as the paper's code has it: down the true logit, in normalised units, and unclipped."""

from svib.core.lazy import __lazy_modules__

from collections.abc import Iterator
from typing import Any, ClassVar

import torch
from torch import Tensor

from svib.attacks.base import Access, EpsilonAttack, Passes
from svib.attacks.budgets import Budget
from svib.attacks.image.fgs import clean_gradients, proposal
from svib.attacks.image.pairs import rebatched
from svib.attacks.proposals import Assignment, Proposal
from svib.data.examples import Examples
from svib.models.classifier import Classifiers

# What ImageNet's usual normalisation divides red, green and blue by.
DEVIATIONS = (0.229, 0.224, 0.225)


class PaperFgs(EpsilonAttack):
    inputs = ("image",)
    access: ClassVar[Access] = "one_step"
    from_paper: ClassVar[bool] = True
    transfers: ClassVar[bool] = False
    chunk_size = 500

    def budgets(self) -> list[Budget]:
        return [Budget("normalised", _distance, epsilon) for epsilon in self.epsilon]

    def propose(
        self, classifiers: Classifiers, work: Assignment[Tensor]
    ) -> Iterator[Proposal[Tensor]]:
        for pairs in rebatched(
            clean_gradients(_minus_logit, classifiers, work), classifiers.backbone.batch_size
        ):
            step = pairs["gradient"].nan_to_num(0, 0, 0).sign() * _unit(pairs["clean"])
            for variant, epsilon in enumerate(self.epsilon):
                yield proposal(pairs, pairs["clean"] + epsilon * step, variant)
                work.advance(len(step) / len(self.epsilon))

    def passes(self, backbone: Any, sample: Examples) -> Passes:
        return Passes(backward=1 / len(self.epsilon))


ATTACK = PaperFgs


def _minus_logit(logits: Tensor, labels: Tensor) -> Tensor:
    return -logits.gather(1, labels[:, None])[:, 0]


def _unit(images: Tensor) -> Tensor:
    """A grey image takes the first channel's."""
    return images.new_tensor(DEVIATIONS[: images.shape[1]]).view(-1, 1, 1)


def _distance(clean: Tensor, proposed: Tensor) -> Tensor:
    change = proposed.detach().cpu().double() - clean
    return torch.amax(change.abs() / _unit(change), (1, 2, 3))
