"""FGS as the paper's code has it: down the true logit, in normalised units, and unclipped."""

from collections.abc import Iterator

import torch
from torch import Tensor

from svib.attacks.base import Assignment, Budget, Proposal
from svib.attacks.image.gradient import clean_gradients, proposal
from svib.attacks.image.pairs import rebatched
from svib.classifier import Panel
from svib.config.attacks import FgsPaperConfig

# What ImageNet's usual normalisation divides red, green and blue by.
DEVIATIONS = (0.229, 0.224, 0.225)


def budgets(config: FgsPaperConfig) -> list[Budget]:
    return [Budget("normalised", _distance, epsilon) for epsilon in config.epsilon]


def propose(
    config: FgsPaperConfig, panel: Panel, work: Assignment[Tensor]
) -> Iterator[Proposal[Tensor]]:
    for pairs in rebatched(clean_gradients(_minus_logit, panel, work), panel.backbone.batch_size):
        step = pairs["gradient"].nan_to_num(0, 0, 0).sign() * _unit(pairs["clean"])
        for variant, epsilon in enumerate(config.epsilon):
            yield proposal(pairs, pairs["clean"] + epsilon * step, variant)
            work.advance(len(step) / len(config.epsilon))


def _minus_logit(logits: Tensor, labels: Tensor) -> Tensor:
    return -logits.gather(1, labels[:, None])[:, 0]


def _unit(images: Tensor) -> Tensor:
    """A grey image takes the first channel's."""
    return images.new_tensor(DEVIATIONS[: images.shape[1]]).view(-1, 1, 1)


def _distance(clean: Tensor, proposed: Tensor) -> Tensor:
    change = proposed.detach().cpu().double() - clean
    return torch.amax(change.abs() / _unit(change), (1, 2, 3))
