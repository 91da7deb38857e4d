"""FGS (Goodfellow et al. 2015): one step up the cross-entropy, to the edge of a ball."""

from svib.core.lazy import __lazy_modules__

from collections.abc import Callable, Iterator
from typing import Any, ClassVar

import torch
from torch import Tensor

from svib.attacks.base import Access, BallAttack, Passes
from svib.attacks.image.ball import Ball
from svib.attacks.image.losses import log_odds_against
from svib.attacks.image.pairs import Pairs, rebatched
from svib.attacks.proposals import Assignment, Proposal
from svib.data.examples import Examples
from svib.models.backbones.packed import row_gradient
from svib.models.classifier import Classifiers
from svib.models.sampling import expected


class Fgs(BallAttack):
    access: ClassVar[Access] = "one_step"
    chunk_size = 500

    @property
    def from_paper(self) -> bool:
        return self.norm == "linf"

    def propose(
        self, classifiers: Classifiers, work: Assignment[Tensor]
    ) -> Iterator[Proposal[Tensor]]:
        starts = clean_gradients(log_odds_against, classifiers, work)
        for pairs in rebatched(starts, classifiers.backbone.batch_size):
            for variant, epsilon in enumerate(self.epsilon):
                ball = Ball(self.norm, epsilon)
                pixels = ball.step(pairs["clean"], pairs["gradient"], 1.0, pairs["clean"])
                yield proposal(pairs, pixels, variant)
                work.advance(len(pixels) / len(self.epsilon))

    def passes(self, backbone: Any, sample: Examples) -> Passes:
        return Passes(backward=1 / len(self.epsilon))


ATTACK = Fgs


def proposal(pairs: Pairs, pixels: Tensor, variant: int) -> Proposal[Tensor]:
    largest = pairs["largest"].cpu()
    return Proposal(pairs["heads"], pairs["rows"], pixels, variant, clean_gradient=largest)


def clean_gradients(
    loss: Callable[[Tensor, Tensor], Tensor], classifiers: Classifiers, work: Assignment[Tensor]
) -> Iterator[Pairs]:
    """Each pair's `clean` image, the loss's `gradient` there, and its `largest` entry.

    One forward pass serves every head, and one gradient of a head serves every epsilon.
    """
    device, wanted = classifiers.backbone.device, work.todo.any(0).nonzero()[:, 0]
    for first in range(0, len(wanted), classifiers.backbone.batch_size):
        rows = wanted[first : first + classifiers.backbone.batch_size]
        pixels, labels = work.inputs[rows].to(device).requires_grad_(), work.labels[rows].to(device)
        features = classifiers.backbone(pixels)
        for head, todo in enumerate(work.todo[:, rows]):
            if todo.any():
                heads = torch.full_like(rows, head)
                losses = loss(expected(classifiers.logits(features, heads)), labels)
                gradient = row_gradient(losses[todo].sum(), pixels, todo, again=True)[todo]
                yield {
                    "heads": heads[todo],
                    "rows": rows[todo],
                    "clean": pixels.detach()[todo],
                    "gradient": gradient,
                    "largest": gradient.abs().flatten(1).amax(1),
                }
