"""transformers' image models, with the parts of timm's interface that `ImageBackbone` uses."""

import inspect
from typing import Any

import torch
from PIL import Image
from torch import Tensor, nn
from transformers import AutoImageProcessor, AutoModel, AutoModelForImageClassification

from svib.models.backbones.checkpoints import load_checkpoint
from svib.models.backbones.config import BackboneConfig

# Their poolers were not trained with the classifier, which reads the first token.
FIRST_TOKEN = ("vit", "deit")
# From this size on, ConvNeXt's processor squashes an image.
SQUASHED_FROM = 384


class Encoder(nn.Module):
    """Features are what the pooler gives, and without one the first token or the mean of the map.
    With a `classifier`, it is the stock model, and gives logits."""

    def __init__(self, model: Any, settings: dict[str, Any], size: int) -> None:
        super().__init__()
        self.inner, self.pretrained_cfg = model, settings
        takes = inspect.signature(model.forward).parameters
        is_other = size != getattr(model.config, "image_size", size)
        flag = "interpolate_pos_encoding"
        self._options = {flag: True} if is_other and flag in takes else {}
        blocks = next((n for n, m in model.named_modules() if isinstance(m, nn.ModuleList)), None)
        # Blocks of one size are a ViT's, and MIRO takes every third of them.
        same = {"reduction": 1} if hasattr(model.config, "num_hidden_layers") else {}
        self.feature_info = [
            {"module": f"inner.{blocks}.{place}", **same}
            for place in range(len(model.get_submodule(blocks)) if blocks else 0)
        ]

    def forward(self, pixels: Tensor) -> Tensor:
        output = self.inner(pixel_values=pixels, **self._options)
        for name in ("logits", "pooler_output"):
            if (found := getattr(output, name, None)) is not None:
                return found.flatten(1)  # type: ignore[no-any-return]
        states: Tensor = output.last_hidden_state
        return states.mean((2, 3)) if states.ndim == 4 else states[:, 0]


def load(config: BackboneConfig) -> tuple[Encoder, int]:
    """With the width of its features."""
    model, loading = load_checkpoint(AutoModel, config)
    prefix = "vision_model." if hasattr(model, "vision_model") else ""
    model = model.vision_model if prefix else model
    if "pixel_values" not in inspect.signature(model.forward).parameters:
        raise ValueError("it reads no images")
    missing = sorted(key for key in loading["missing_keys"] if key.startswith(prefix))
    if vital := [k for k in missing if "pooler." not in k and "num_batches_tracked" not in k]:
        raise ValueError(f"its weights lack {vital[0]}")
    if any("pooler." in key for key in missing) or model.config.model_type in FIRST_TOKEN:
        model.pooler = None
    if getattr(model.config, "mask_ratio", 0):
        raise ValueError("it hides random patches of each image")
    settings = _preprocessing(config)
    size = config.size or settings["input_size"][-1]
    encoder = Encoder(model, settings, size).eval()
    with torch.no_grad():
        return encoder, encoder(torch.zeros(1, len(settings["mean"]), size, size)).shape[1]


def load_classifier(config: BackboneConfig, like: Encoder, size: int) -> Encoder | None:
    """The model with the classifier that it was published with, if it was."""
    names = like.inner.config.architectures or ()
    if not any(name.endswith("ForImageClassification") for name in names):
        return None
    model = load_checkpoint(AutoModelForImageClassification, config)[0]
    return Encoder(model, like.pretrained_cfg, size).eval()


def _preprocessing(config: BackboneConfig) -> dict[str, Any]:
    """What the model's image processor does, in timm's terms."""
    options: Any = {"revision": config.revision, "trust_remote_code": False}
    steps: Any = AutoImageProcessor.from_pretrained(config.model, **options)
    sizes = {name: side for name, side in dict(steps.size or {}).items() if side}
    if getattr(steps, "do_flip_channel_order", False) or not getattr(steps, "do_resize", True):
        raise ValueError("its image processor does more than resize, crop and normalise")
    is_cropped = bool(getattr(steps, "do_center_crop", False))
    if sizes.keys() == {"shortest_edge"} and (share := getattr(steps, "crop_pct", None)):
        size = sizes["shortest_edge"]
        resized, crop = (int(size / share), "floor") if size < SQUASHED_FROM else (size, "none")
    elif sizes.keys() == {"shortest_edge"} and is_cropped:
        size, resized, crop = steps.crop_size["height"], sizes["shortest_edge"], "floor"
    elif sizes.keys() == {"height", "width"} and sizes["height"] == sizes["width"]:
        resized, crop = sizes["height"], "none"
        size = steps.crop_size["height"] if is_cropped else resized
    else:
        raise ValueError("its image processor gives no square of a fixed size")
    # Ours are pixels from 0 to 1, where the processor starts from 0 to 255.
    scale = 255 * (steps.rescale_factor if steps.do_rescale else 1)
    normalises = getattr(steps, "do_normalize", False)
    mean, std = (steps.image_mean, steps.image_std) if normalises else ([0] * 3, [1] * 3)
    return {
        "input_size": (size, size),
        "crop_pct": size / resized,
        "crop": crop,
        "interpolation": Image.Resampling(int(steps.resample)).name.lower(),
        "mean": [value / scale for value in mean],
        "std": [value / scale for value in std],
    }
