"""Which changes to a text are worth a pass through the model, going by one gradient."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any, NamedTuple, cast

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from svib.attacks.distance.changes import Changes
from svib.attacks.image.losses import margin
from svib.models.backbones.text import TextBackbone
from svib.models.classifier import Classifiers
from svib.models.sampling import expected

MOST_RANKED = 4096


class Group(NamedTuple):
    """The changes of the part at `place`. If they `join` it to the next, they replace both."""

    place: int
    join: bool
    changes: Changes


class Guesses:
    """It takes each token of the vocabulary to add the same to the wrong class's lead, wherever it
    stands."""

    def __init__(self, classifiers: Classifiers, head: int, label: int, text: str) -> None:
        backbone = cast(TextBackbone, classifiers.backbone)
        seen: list[Tensor] = []

        def note(module: Any, given: tuple[Tensor], output: Tensor) -> Tensor:
            seen.extend([given[0][0], output.detach().requires_grad_()])
            return seen[-1]

        with backbone.model.get_input_embeddings().register_forward_hook(note), torch.enable_grad():
            logits = expected(classifiers.logits(backbone([text]), torch.tensor([head])))
            lead = margin(logits, torch.tensor([label], device=logits.device))
            gradient = torch.autograd.grad(lead.sum(), seen[1])[0][0].float().nan_to_num(0, 0, 0)
        worth = _directions(backbone) @ gradient.sum(0)
        self._worth: NDArray[Any] = np.r_[worth.cpu().numpy(), 0]  # The last is for -1.
        self.largest = float(gradient.abs().max())
        ids, lengths = seen[0].cpu().numpy(), gradient.norm(dim=1).cpu().numpy()
        self._attention = np.zeros(len(self._worth))
        np.maximum.at(self._attention, ids, lengths)

    def ranked(
        self, present: Sequence[NDArray[Any]], groups: Sequence[Group]
    ) -> Iterator[tuple[int, int]]:
        """Groups and their changes, by turns as three guesses favour them: by what their tokens
        add, by their strongest token, and by the first where the model looks most.

        `present` has the tokens of each part of the text.
        """
        counts = [len(group.changes.parts) for group in groups]
        if not sum(counts):
            return
        starts, tokens = _runs(present)
        before = np.r_[np.add.reduceat(self._worth[tokens], starts), 0]
        attention = np.maximum.reduceat(self._attention[tokens], starts)
        places, joins = (np.repeat([group[i] for group in groups], counts) for i in (0, 1))
        lost = before[places] + before[places + 1] * joins
        starts, tokens = _runs([group.changes.tokens for group in groups])
        gain, peak = (f.reduceat(self._worth[tokens], starts) - lost for f in (np.add, np.maximum))
        guesses = -np.stack([gain, peak, gain * attention[places]])
        top = np.argpartition(guesses, min(MOST_RANKED, len(gain)) - 1, axis=1)[:, :MOST_RANKED]
        order = np.take_along_axis(top, np.take_along_axis(guesses, top, 1).argsort(1), 1).T.ravel()
        firsts = np.cumsum([0, *counts])
        owners = np.searchsorted(firsts, order, side="right") - 1
        yield from zip(owners.tolist(), (order - firsts[owners]).tolist(), strict=True)


def _runs(parts: Sequence[NDArray[Any]]) -> tuple[NDArray[Any], NDArray[Any]]:
    tokens = np.concatenate(parts)
    return np.r_[0, np.flatnonzero(tokens < 0)[:-1] + 1], tokens


@lru_cache(maxsize=1)
def _directions(backbone: TextBackbone) -> Tensor:
    """Of the tokens' embeddings, whose lengths the model's first norm removes."""
    table = backbone.model.get_input_embeddings().weight.detach().float()
    return torch.nn.functional.normalize(table - table.mean(0), dim=1)
