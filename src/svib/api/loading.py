"""A project's trained heads, on their backbone."""

from collections.abc import Sequence
from pathlib import Path

import torch

from svib.api.heads import Heads
from svib.core.errors import UserError
from svib.core.formats import read_manifest
from svib.core.paths import Layout, layout_of
from svib.core.section import choices
from svib.data.examples import stored_cropping
from svib.models.backbones.stored import load_backbone
from svib.models.classifier import Classifier
from svib.models.stored import load_head
from svib.objectives.index import whole_index


def load_heads(
    task: str,
    heads: Sequence[str] | None = None,
    *,
    root: str | Path = ".",
    device: str | torch.device = "cpu",
) -> Heads:
    """The heads that `reports/<task>/heads.csv` calls `heads`, or all that did not diverge.

    `root` is the project's folder.
    """
    return _load(layout_of(task, root), heads, torch.device(device), portable=False)


def load_classifier(
    task: str, head: str, *, root: str | Path = ".", device: str | torch.device = "cpu"
) -> Classifier:
    """One head on its frozen backbone, as a module that can be exported."""
    loaded = _load(layout_of(task, root), [head], torch.device(device), portable=True)
    return loaded.classifier(head)


def _load(
    paths: Layout, names: Sequence[str] | None, device: torch.device, portable: bool
) -> Heads:
    index = whole_index(paths).set_index("head")
    if names is None:
        names = list(index.index[~index["failed"]])
    names = [names] if isinstance(names, str) else list(names)
    for name in names:
        if name not in index.index:
            raise UserError(f"no head is named {name}; {choices(name, list(index.index))}")
        if index["failed"][name]:
            raise UserError(f"{name} diverged in training and has no weights; lower train.lr")
    splits = read_manifest(paths.splits) if paths.splits.exists() else {}
    return Heads(
        load_backbone(paths.backbone, device, portable),
        {name: load_head(paths.folder_of(name), name) for name in names},
        index.loc[names].reset_index(),
        read_manifest(paths.backbone)["inputs"],
        stored_cropping(splits),
        splits.get("white"),
    )
