"""Backbone and trained heads together: raw inputs in, logits out."""

from collections.abc import Mapping
from itertools import groupby
from pathlib import Path
from typing import Self

import torch
from torch import Tensor, nn

from svib.backbones.base import Backbone, Inputs
from svib.backbones.stored import load_backbone
from svib.config.section import choices
from svib.errors import UserError
from svib.heads.bank import Bank, Weights
from svib.heads.index import read_index
from svib.heads.stored import load_head
from svib.layout import Layout


class Classifier(nn.Module):
    """One head on its backbone."""

    def __init__(self, backbone: Backbone, head: Bank) -> None:
        super().__init__()
        self.backbone = backbone
        self.head = head
        self.eval()

    def forward(self, inputs: Inputs) -> Tensor:
        """Logits [batch, classes] of a list of strings, or of pixels in [0, 1] as
        [batch, channels, height, width]."""
        logits: Tensor = self.head(self.backbone(inputs))[0]
        return logits

    def train(self, mode: bool = True) -> Self:
        """Stays in evaluation mode: attack libraries switch modes and do not always switch back."""
        return super().train(False)


class Panel:
    """Many heads on one backbone, so that one backbone pass serves them all."""

    def __init__(self, backbone: Backbone, heads: Mapping[str, Weights]) -> None:
        self.backbone = backbone
        self.names = list(heads)
        runs = groupby(heads.values(), key=lambda weights: "mean_weight" in weights)
        self._banks = [Bank.stack(list(run)).to(backbone.device) for _, run in runs]
        self._singles = [bank.single(index) for bank in self._banks for index in range(len(bank))]
        self.classes: int = self._banks[0].weights["classifier_bias"].shape[-1]

    def __len__(self) -> int:
        return len(self.names)

    def logits(self, features: Tensor) -> Tensor:
        """Every head on every row: [rows, width] to [heads, rows, classes]."""
        return torch.cat([bank(features) for bank in self._banks])

    def paired_logits(self, features: Tensor, heads: Tensor) -> Tensor:
        """Head `heads[i]` on row i: [rows, width] to [rows, classes]. `heads` is on the CPU, and
        this is fastest when it is sorted."""
        distinct, counts = heads.unique_consecutive(return_counts=True)
        runs = zip(distinct.tolist(), features.split(counts.tolist()), strict=True)
        return torch.cat([self._singles[head](rows)[0] for head, rows in runs])

    def classifier(self, head: int) -> Classifier:
        return Classifier(self.backbone, self._singles[head])


def load_classifier(
    task: str, head: str, *, root: str | Path = ".", device: str | torch.device = "cpu"
) -> Classifier:
    """The head that `reports/<task>/heads.csv` calls `head`, on its frozen backbone.

    `root` is the project's folder.
    """
    layout = Layout(task, Path(root))
    failed = read_index(layout.heads).set_index("head")["failed"]
    if head not in failed:
        raise UserError(f"{task} has no head named {head}; {choices(head, list(failed.index))}")
    if failed[head]:
        raise UserError(f"{head} diverged in training and has no weights; lower train.lr")
    backbone = load_backbone(layout.backbone, torch.device(device))
    return Classifier(backbone, Bank.stack([load_head(layout.heads, head)]).to(device))
