"""A task's backbone on disk: which model it is, and its weights if they were fine-tuned."""

import re
from pathlib import Path
from pickle import UnpicklingError

import torch
from safetensors.torch import load_file, save

from svib.backbones.base import Backbone
from svib.backbones.pixels import PixelBackbone
from svib.config.backbone import PIXELS, BackboneConfig
from svib.errors import UserError, first_line
from svib.formats import read_manifest, write_manifest

WEIGHTS = "weights.safetensors"


def open_pretrained(inputs: str, config: BackboneConfig) -> Backbone:
    if config.model == PIXELS:
        return PixelBackbone()
    try:
        # Each import takes seconds, and a task needs one of the two.
        if inputs == "text":
            from svib.backbones.text import TextBackbone

            return TextBackbone.pretrained(config)
        from svib.backbones.image import ImageBackbone

        return ImageBackbone.pretrained(config)
    except (OSError, ValueError, KeyError, RuntimeError, UnpicklingError) as error:
        raise UserError(
            f"cannot load {config.model} as a backbone for {inputs} ({first_line(error)}); "
            "check the task's backbone in params.yaml, and that huggingface.co can be reached"
        ) from error


def pinned(config: BackboneConfig) -> BackboneConfig:
    """With the commit that `revision` names now, so that a branch cannot move under a study."""
    local = config.model == PIXELS or Path(config.model).is_dir()
    if local or re.fullmatch("[0-9a-f]{40}", config.revision or ""):
        return config
    from huggingface_hub import hf_hub_download

    # The cache names a file's folder after its commit.
    file = hf_hub_download(config.model, "config.json", revision=config.revision)
    return config.model_copy(update={"revision": Path(file).parent.name})


def write_settings(folder: Path, inputs: str, config: BackboneConfig) -> None:
    write_manifest(folder, inputs=inputs, backbone=config.model_dump())


def weights_bytes(backbone: Backbone) -> bytes:
    return save({key: value.cpu().contiguous() for key, value in backbone.state_dict().items()})


def load_backbone(folder: Path, device: torch.device, portable: bool = False) -> Backbone:
    """The stored backbone, frozen."""
    manifest = read_manifest(folder)
    config = BackboneConfig.model_validate(manifest["backbone"])
    backbone = open_pretrained(manifest["inputs"], config)
    if config.finetune:
        backbone.load_state_dict(load_file(folder / WEIGHTS))
    return backbone.to(device).freeze(portable)
