"""A trained head of a project, on its backbone."""

from pathlib import Path

import torch

from svib.backbones.stored import load_backbone
from svib.classifier import Classifier
from svib.config.section import choices
from svib.errors import UserError
from svib.heads.bank import Bank
from svib.heads.index import read_index
from svib.heads.stored import load_head
from svib.layout import Layout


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
    backbone = load_backbone(layout.backbone, torch.device(device), portable=True)
    return Classifier(backbone, Bank.stack([load_head(layout.heads, head)]).to(device))
