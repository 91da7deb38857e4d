"""A timm, torchvision or transformers model as an encoder of raw pixels."""

__lazy_modules__ = ["svib.models.backbones.transformers_models"]


import json
from collections.abc import Sequence
from contextlib import ExitStack
from copy import deepcopy
from functools import partial
from pathlib import Path
from typing import Any, Self

import timm
import torch
from huggingface_hub import hf_hub_download
from timm.data.imagenet_info import ImageNetInfo
from torch import Tensor, nn
from torch.nn import functional as F

from svib.core.errors import UserError
from svib.models.backbones import torchvision_models
from svib.models.backbones.base import Backbone, Published
from svib.models.backbones.config import TORCHVISION, BackboneConfig
from svib.models.backbones.folding import fold
from svib.models.backbones.packed import pack
from svib.models.backbones.published import affine_head, by_name
from svib.models.backbones.transformers_models import load, load_classifier
from svib.numerics.precision import lowered

CPU_BATCH_PIXELS = 2**19
GPU_BATCH_PIXELS = 2**22
IMAGENET_CLASSES = 1000
# The stem's last module in ResNets, in most newer convolutional models, and in transformers.
STEMS = ("maxpool", "stem", "patch_embed", "conv_proj", "inner.embeddings", "inner.embedder")
BLOCKS_A_STAGE = 3


class ImageBackbone(Backbone):
    mean: Tensor
    std: Tensor

    def __init__(self, model: Any, size: int | None = None, width: int | None = None) -> None:
        """`width` is given for a model that has no classifier to remove."""
        super().__init__()
        settings = model.pretrained_cfg
        self._source: BackboneConfig | None = None
        self.width = width or _behead(model)[1]
        self.model = model.to(memory_format=torch.channels_last)
        self.size: int = size or settings["input_size"][-1]
        # How the model's own evaluation cuts a photograph to that size.
        self.resized = int(self.size / min(1, settings.get("crop_pct") or 1) + 1e-6)
        self.interpolation: str = settings.get("interpolation") or "bilinear"
        self.crop: str = settings.get("crop", "round")
        for name in ("mean", "std"):
            values = torch.tensor(settings[name]).view(1, -1, 1, 1)
            self.register_buffer(name, values, persistent=False)

    @classmethod
    def pretrained(cls, config: BackboneConfig) -> Self:
        if _is_from_transformers(config):
            model, width = load(config)
            backbone = cls(model, config.size, width)
        else:
            backbone = cls(_load(config), config.size)
        backbone._source = config
        return backbone

    @property
    def batch_size(self) -> int:
        pixels = CPU_BATCH_PIXELS if self.device.type == "cpu" else GPU_BATCH_PIXELS
        return max(1, pixels // self.size**2)

    def forward(self, pixels: Tensor) -> Tensor:
        if len(pixels) == 1 and self.device.type == "cpu" and not self.training:
            # One image alone would take other kernels, which round differently.
            return self.forward(torch.cat([pixels, pixels.detach()]))[:1]
        return self._features(pixels)

    def _normalised(self, pixels: Tensor) -> Tensor:
        # A grey image broadcasts to three channels here.
        return (resize(pixels.to(self.mean), self.size) - self.mean) / self.std

    def _features(self, pixels: Tensor) -> Tensor:
        inputs = self._normalised(pixels).contiguous(memory_format=torch.channels_last)
        return lowered(self.model, inputs)

    def default_layers(self) -> list[str]:
        """timm lists the ends of a model's stages, the first often inside its stem."""
        order = {name: place for place, (name, _) in enumerate(self.model.named_modules())}
        stem = [name for name in STEMS if name in order][:1]
        listed = list(getattr(self.model, "feature_info", ()))
        stages = [stage["module"] for stage in listed]
        if len({stage.get("reduction", place) for place, stage in enumerate(listed)}) == 1:
            # A ViT has blocks of one size in place of stages, and MIRO takes every third.
            stages = stages[::-BLOCKS_A_STAGE][::-1]
        # A model's modules are listed in the order of its definition, parents first.
        end = max(
            (order[n] for n in order if any(f"{n}.".startswith(f"{s}.") for s in stem)), default=0
        )
        if not (later := [name for name in stages if order.get(name, 0) > end]):
            raise UserError(
                "this model lists no blocks; name its modules in backbone.finetune.miro.layers"
            )
        return [*stem, *later]

    def known_layers(self) -> list[str]:
        return [name for name, _ in self.model.named_modules() if name]

    def traced(self, inputs: Tensor, layers: Sequence[str]) -> tuple[Tensor, list[Tensor]]:
        outputs = dict[str, Tensor]()
        last = getattr(self.model, "output_fmt", "") == "NHWC"

        def note(name: str, module: nn.Module, given: Any, output: Any) -> None:
            if isinstance(output, Tensor):
                rows = output.movedim(1, -1) if output.ndim == 4 and not last else output
                # A copy, since the next module may work in place.
                outputs[name] = rows.flatten(0, -2).to(self.mean.dtype, copy=True)

        with ExitStack() as hooks:
            for name in layers:
                module = self.model.get_submodule(name)
                hooks.enter_context(module.register_forward_hook(partial(note, name)))
            features = self._features(inputs)
        if silent := [name for name in layers if name not in outputs]:
            raise UserError(
                f"the module {silent[0]} gives no tensor; name another in "
                "backbone.finetune.miro.layers"
            )
        return features, [outputs[name] for name in layers]

    def published(self, classes: Sequence[str]) -> Published | None:
        if self._source and hasattr(self.model, "inner"):
            return self._of_transformers(self._source, classes)
        if not self._source or len(classes) != IMAGENET_CLASSES:
            return None
        stock = _load(self._source).eval()
        head = affine_head(_behead(deepcopy(stock))[0], self.width)
        if not head or len(head["classifier_bias"]) != len(classes):
            return None
        order = _order(stock.pretrained_cfg.get("label_names"), classes)
        return Published(head, lambda pixels: stock(self._normalised(pixels)), order)

    def _of_transformers(self, config: BackboneConfig, classes: Sequence[str]) -> Published | None:
        names = [name for _, name in sorted(self.model.inner.config.id2label.items())]
        order = by_name(names, classes)
        if len(names) != len(classes) or not (order or len(names) == IMAGENET_CLASSES):
            return None
        if not (stock := load_classifier(config, self.model, self.size)):
            return None
        if not (head := affine_head([deepcopy(stock.inner.classifier)], self.width)):
            return None
        order = order or _order(None, classes)
        return Published(head, lambda pixels: stock(self._normalised(pixels)), order)

    def freeze(self, portable: bool = False) -> Self:
        super().freeze()
        rectified = fold(self.model, relu=not portable)
        if not portable:
            pack(self.model, rectified)
        for layer in self.modules() if self.device.type == "cpu" else ():
            if isinstance(layer, nn.Conv2d) and layer.kernel_size == (1, 1):
                # The same sum, but PyTorch no longer picks its kernel by the size of the batch.
                layer.dilation = (2, 2)
        return super().freeze()


def _load(config: BackboneConfig) -> Any:
    if architecture := torchvision_models.architecture(config.model):
        return torchvision_models.load(architecture, config)
    revision = f"@{config.revision}" if config.revision else ""
    is_local = Path(config.model).is_dir()
    name = f"local-dir:{config.model}" if is_local else f"hf-hub:{config.model}{revision}"
    model = timm.create_model(name, pretrained=True)
    settings: Any = model.pretrained_cfg
    channels, *sides = settings["input_size"]
    if config.size and settings.get("fixed_input_size") and sides != [config.size] * 2:
        try:
            with torch.no_grad():
                deepcopy(model).eval()(torch.zeros(1, channels, config.size, config.size))
        except (AssertionError, RuntimeError):  # timm then resamples its positions.
            return timm.create_model(name, pretrained=True, img_size=config.size)
    return model


def _is_from_transformers(config: BackboneConfig) -> bool:
    if config.model.startswith(TORCHVISION):
        return False
    if not (file := Path(config.model, "config.json")).parent.is_dir():
        file = Path(hf_hub_download(config.model, file.name, revision=config.revision))
    settings = json.loads(file.read_bytes())
    return "model_type" in settings and "architecture" not in settings


def _behead(model: Any) -> tuple[list[nn.Module], int]:
    """Remove the classifier. Gives it, with its twin if it was distilled, and the width of what
    it read. It may be more than a linear layer, as with a BatchNorm before that."""
    if not hasattr(model, "reset_classifier"):
        last, width = torchvision_models.behead(model)
        return [last], width
    before = dict(model.named_modules())
    model.reset_classifier(0)
    kept = set(model.modules())
    gone = {name: module for name, module in before.items() if module not in kept}
    outermost = (module for name, module in gone.items() if name.rpartition(".")[0] not in gone)
    return [module for module in outermost if list(module.parameters())], model.head_hidden_size


def _order(names: Sequence[str] | None, classes: Sequence[str]) -> list[int] | None:
    """A model that does not name its logits has ImageNet's, if those are the classes."""
    imagenet = ImageNetInfo()
    lemmas = [lemmas.partition(",")[0] for lemmas in imagenet.label_descriptions()]
    names = names or imagenet.label_names()
    if list(classes) == lemmas:  # Two of these occur twice, so they cannot be looked up.
        classes = imagenet.label_names()
    return by_name(names, classes)


def resize(pixels: Tensor, size: int) -> Tensor:
    """Bilinear resizing as two products, since `interpolate` has a racy gradient on CUDA."""
    if pixels.shape[-2:] == (size, size):
        return pixels
    planes = pixels.flatten(0, 1)
    rows, columns = (
        F.interpolate(
            torch.eye(n, dtype=pixels.dtype, device=pixels.device)[None], size, mode="linear"
        ).expand(len(planes), -1, -1)
        for n in pixels.shape[-2:]
    )
    return rows.mT.bmm(planes).bmm(columns).view(*pixels.shape[:2], size, size)
