"""Opening the model that a task names."""

from svib.core.lazy import __lazy_modules__

import os
import re
from difflib import get_close_matches
from pathlib import Path
from pickle import UnpicklingError
from unittest.mock import patch

import timm
from huggingface_hub import hf_hub_download

from svib.core.errors import UserError, first_line
from svib.models.backbones.base import Backbone
from svib.models.backbones.config import IDENTITY, PIXELS, TORCHVISION, BackboneConfig
from svib.models.backbones.image import ImageBackbone
from svib.models.backbones.plain import IdentityBackbone, PixelBackbone
from svib.models.backbones.sentences import with_pooling
from svib.models.backbones.text import TextBackbone
from svib.models.backbones.torchvision_models import published

PLAIN = {PIXELS: PixelBackbone, IDENTITY: IdentityBackbone}
KINDS = {
    "image": f"a model such as resnet18, facebook/dinov2-small or {TORCHVISION}<name>,",
    "text": "a Hugging Face encoder such as distilbert/distilbert-base-uncased,",
}


def open_pretrained(inputs: str, config: BackboneConfig) -> Backbone:
    if config.model in PLAIN:
        return PLAIN[config.model]()
    try:
        # No library may then unpickle anything but tensors.
        with patch.dict(os.environ, TORCH_FORCE_WEIGHTS_ONLY_LOAD="1"):
            if inputs == "text":
                return TextBackbone.pretrained(config)
            return ImageBackbone.pretrained(_in_full(inputs, config))
    except Exception as error:  # The libraries answer a wrong model with errors of any type.
        raise UserError(
            f"cannot load {config.model} as a backbone: {_why(inputs, config.model, error)}"
        ) from error


def _why(inputs: str, model: str, error: Exception) -> str:
    if inputs == "text" and (model.startswith(("timm/", TORCHVISION)) or timm.is_model(model)):
        return f"it reads images, and the data is text; name {KINDS[inputs]} or a folder with one"
    said, cause_line = str(error).lower(), re.sub(r"(?<![.?])$", ".", first_line(error))
    cause: BaseException | None = error
    while cause:
        if isinstance(cause, UnpicklingError):
            return "its weights are damaged, or pickled code, which is never run; use safetensors"
        cause = cause.__cause__ or cause.__context__
    if type(error) is ValueError and said.startswith(("it ", "its ")):  # One of ours.
        return first_line(error) + (
            "" if ";" in said else f"; name {KINDS[inputs]} or a folder with one"
        )
    if "trust_remote_code" in said:
        return "it needs code of its own, which is never run; choose another model"
    if "safetensors" in said and "file" in said:
        return f"{cause_line} For a pytorch_model.bin, use --allow-bin or backbone.allow_bin"
    return (
        f"{cause_line} Name {KINDS[inputs]} or a folder with one, and check "
        "that the network can be reached"
    )


def _in_full(inputs: str, config: BackboneConfig) -> BackboneConfig:
    """With the hub's name for one of timm's short ones."""
    if inputs != "image" or re.search("[/:]", config.model) or Path(config.model).is_dir():
        return config
    if not timm.is_model(config.model):
        known = timm.list_models(pretrained=True) + timm.list_models()
        close = get_close_matches(config.model.lower(), known, n=1)
        raise ValueError("timm has no such model" + "".join(f"; did you mean {n}?" for n in close))
    settings = timm.get_pretrained_cfg(config.model)
    if not (settings and settings.hf_hub_id):
        raise ValueError("timm has no weights for it on the hub")
    return config.model_copy(update={"model": settings.hf_hub_id})


def pinned(inputs: str, config: BackboneConfig) -> BackboneConfig:
    """With what its name and `revision` mean now, so that they cannot move under a study."""
    if inputs == "text":
        config = with_pooling(config)
    if config.model in PLAIN or Path(config.model).is_dir():
        return config
    config = _in_full(inputs, config)
    if re.fullmatch("[0-9a-f]{40}", config.revision or ""):
        return config
    if config.model.startswith(TORCHVISION):
        revision = published(config.model.removeprefix(TORCHVISION), config.revision).name
    else:
        # The cache names a file's folder after its commit.
        file = hf_hub_download(config.model, "config.json", revision=config.revision)
        revision = Path(file).parent.name
    return config.model_copy(update={"revision": revision})
