"""torchvision's classifiers, with the parts of timm's interface that `ImageBackbone` uses."""

import json
from pathlib import Path
from typing import Any

from safetensors.torch import load_file
from torch import nn
from torchvision import models

from svib.core.section import choices
from svib.models.backbones.base import load_weights
from svib.models.backbones.config import TORCHVISION, BackboneConfig

# The published weights of these expect an input that their models rescale once more.
RESCALING = ("inception_v3", "googlenet")


def architecture(model: str) -> str | None:
    """None unless `model` is `torchvision:<name>`, or a folder whose `config.json` says so."""
    if (file := Path(model, "config.json")).is_file():
        model = str(json.loads(file.read_bytes()).get("architecture"))
    return model.removeprefix(TORCHVISION) if model.startswith(TORCHVISION) else None


def published(name: str, revision: str | None) -> Any:
    if name not in (known := models.list_models(models)):
        raise ValueError(f"torchvision has no classifier {name}; {choices(name, known)}")
    weights = models.get_model_weights(name).__members__
    if (revision or "DEFAULT") not in weights:
        raise ValueError(f"it has no revision {revision}; {choices(revision, weights)}")
    return weights[revision or "DEFAULT"]


def load(name: str, config: BackboneConfig) -> Any:
    weights = published(name, config.revision)
    if Path(config.model).is_dir():
        state = load_file(Path(config.model, "model.safetensors"))
        classes = json.loads(Path(config.model, "config.json").read_bytes()).get("num_classes")
        extra = {"transform_input": True, "init_weights": False} if name in RESCALING else {}
        if name in RESCALING:
            extra["aux_logits"] = any(key.lower().startswith("aux") for key in state)
        model = models.get_model(name, num_classes=classes or 1000, **extra)
        load_weights(model, state)
    else:
        model = models.get_model(name, weights=weights)
    if name in RESCALING:  # In training they would give a tuple.
        model.aux_logits, model.AuxLogits, model.aux1, model.aux2 = False, None, None, None
    steps = weights.transforms()
    model.pretrained_cfg = {
        "input_size": steps.crop_size,
        "crop_pct": steps.crop_size[0] / steps.resize_size[0],
        "interpolation": steps.interpolation.value,
        "mean": steps.mean,
        "std": steps.std,
    }
    stages = (child for child, _ in model.named_children() if child.startswith("layer"))
    model.feature_info = [{"module": stage} for stage in stages]
    if isinstance(model, models.VisionTransformer):
        blocks = (f"encoder.layers.{child}" for child, _ in model.encoder.layers.named_children())
        model.feature_info = [{"module": block, "reduction": model.patch_size} for block in blocks]
    return model


def behead(model: Any) -> tuple[Any, int]:
    """Remove the last layer. Gives it, and the width of what it read."""
    if isinstance(model, models.SqueezeNet):
        last, model.classifier = model.classifier[1], nn.AdaptiveAvgPool2d(1)
        return last, last.in_channels
    name = [name for name, layer in model.named_modules() if isinstance(layer, nn.Linear)][-1]
    last = model.get_submodule(name)
    model.set_submodule(name, nn.Identity())
    return last, last.in_features
