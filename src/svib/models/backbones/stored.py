"""A task's backbone on disk: which model it is, and its weights if they were fitted."""

from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file, save

from svib.core.formats import read_manifest, write_manifest
from svib.models.backbones.base import Backbone, load_weights
from svib.models.backbones.config import BackboneConfig
from svib.models.backbones.loading import open_pretrained
from svib.models.backbones.plain import StandardBackbone

WEIGHTS = "weights.safetensors"


def write_settings(folder: Path, inputs: str, config: BackboneConfig, **others: Any) -> None:
    write_manifest(folder, inputs=inputs, backbone=config.model_dump(), **others)


def stored_config(folder: Path) -> BackboneConfig:
    return BackboneConfig.model_validate(read_manifest(folder)["backbone"])


def weights_bytes(backbone: Backbone) -> bytes:
    return save({key: value.cpu().contiguous() for key, value in backbone.state_dict().items()})


def load_backbone(folder: Path, device: torch.device, portable: bool = False) -> Backbone:
    """The stored backbone, frozen."""
    config = stored_config(folder)
    backbone = open_pretrained(read_manifest(folder)["inputs"], config)
    if config.standardise:
        stored = load_file(folder / WEIGHTS)
        backbone = StandardBackbone(stored["mean"], stored["deviation"])
    if config.finetune:
        load_weights(backbone, load_file(folder / WEIGHTS))
    return backbone.to(device).freeze(portable)
