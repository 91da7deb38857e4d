"""Backbone and trained heads together: raw inputs in, logits out."""

from collections.abc import Callable, Mapping
from itertools import accumulate, groupby, pairwise
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from svib.core.errors import UserError
from svib.data.pairs import joined
from svib.models.backbones.base import Backbone, Inputs
from svib.models.bank import Bank, Weights
from svib.models.sampling import attack_logits, eval_logits, expected, sampled_logits


class Classifier(nn.Module):
    """One head on its backbone. A head that predicts by sampling draws from PyTorch's global
    generator, unless `expectation` asks for its repeatable average over the noise."""

    def __init__(self, backbone: Backbone, head: Bank, expectation: bool = False) -> None:
        super().__init__()
        self.backbone = backbone
        self.head = head
        self.expectation = expectation
        self.eval()

    def forward(self, inputs: Inputs | NDArray[Any]) -> Tensor:
        """Logits [batch, classes] of a list of strings or of pairs of them, of features, or of
        pixels in [0, 1] as [batch, channels, height, width]."""
        if isinstance(inputs, np.ndarray):
            inputs = list(inputs) if inputs.dtype.kind in "OU" else torch.tensor(inputs)
        if isinstance(inputs, list):
            inputs = [text if isinstance(text, str) else joined(*text) for text in inputs]
        if isinstance(inputs, Tensor) and inputs.ndim > 2 and not inputs.is_floating_point():
            raise UserError("pixels should be floats from 0 to 1; divide them by 255")
        if isinstance(inputs, Tensor) and inputs.ndim > 2:
            # Attack libraries `view` the gradient, which would have its channels last in memory.
            inputs = inputs.flatten(1).view(inputs.shape)
        features = self.backbone(inputs)
        if self.expectation:
            return expected(attack_logits(self.head, features))[0]
        return sampled_logits(self.head, features)[0]

    def train(self, mode: bool = True) -> Self:
        """Stays in evaluation mode: attack libraries switch modes and do not always switch back."""
        return super().train(False)


class Classifiers:
    """Many heads on one backbone, so that one backbone pass serves them all.

    Attacks call `logits` and the evaluator calls `predict`; the two differ only in the noise of
    heads that sample. Without `heads` they apply every head to every row of `features`. With
    `heads`, a CPU tensor that is best sorted, they apply head `heads[i]` to row i, and the
    result has no axis for heads.

    Several on one text backbone can share the features of their queries through `feature_cache`.
    `stored_features(name, compute)` keeps those that every head asks for beyond this process.
    """

    def __init__(
        self,
        backbone: Backbone,
        heads: Mapping[str, Weights],
        feature_cache: dict[bytes, NDArray[Any]] | None = None,
        stored_features: Callable[[str, Callable[[], bytes]], bytes] | None = None,
    ) -> None:
        self.backbone = backbone
        self.names = list(heads)
        self.feature_cache, self.stored_features = feature_cache, stored_features
        self.sampled = torch.tensor(["samples" in weights for weights in heads.values()])
        runs = groupby(heads.values(), key=_form)
        self._banks = [Bank.stack(list(run)).to(backbone.device) for _, run in runs]
        self._singles = [bank.single(index) for bank in self._banks for index in range(len(bank))]
        self.classes: int = self._banks[0].weights["classifier_bias"].shape[-1]

    def __len__(self) -> int:
        return len(self.names)

    def logits(self, features: Tensor, heads: Tensor | None = None) -> Tensor:
        """Logits [draws, heads, rows, classes]. There is one draw unless a head samples."""
        parts = [attack_logits(bank, features[rows]) for bank, rows in self._parts(heads)]
        draws = max(map(len, parts))
        parts = [part.expand(draws, -1, -1, -1) for part in parts]
        return torch.cat(parts, 1) if heads is None else torch.cat(parts, 2)[:, 0]

    def predict(
        self, features: Tensor, examples: NDArray[Any], heads: Tensor | None = None
    ) -> Tensor:
        """Predicted classes [heads, rows], on the CPU. `examples` holds each row's id."""
        parts = [
            eval_logits(bank, features[rows], examples[rows]) for bank, rows in self._parts(heads)
        ]
        return (torch.cat(parts) if heads is None else torch.cat(parts, 1)[0]).argmax(-1).cpu()

    def head(self, place: int) -> Bank:
        return self._singles[place]

    def classifier(self, head: int) -> Classifier:
        """One head as a library attack sees it."""
        return Classifier(self.backbone, self._singles[head], expectation=True)

    def _parts(self, heads: Tensor | None) -> list[tuple[Bank, slice]]:
        if heads is None:
            return [(bank, slice(None)) for bank in self._banks]
        distinct, counts = heads.unique_consecutive(return_counts=True)
        spans = pairwise(accumulate(counts.tolist(), initial=0))
        return [
            (self._singles[h], slice(*s)) for h, s in zip(distinct.tolist(), spans, strict=True)
        ]


def _form(head: Weights) -> dict[str, torch.Size]:
    """What the heads of a bank have in common."""
    return {name: v.shape for name, v in head.items() if name.endswith(("_weight", "samples"))}
