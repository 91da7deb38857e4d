"""The user's arrays, lists and modules as the pipeline's examples and backbones."""

from collections.abc import Mapping
from copy import deepcopy
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from torch import Tensor, nn

from svib.backbones.base import Backbone, check_fit
from svib.backbones.models import open_pretrained
from svib.backbones.plain import IdentityBackbone
from svib.config.backbone import BackboneConfig
from svib.config.faults import validated
from svib.data.examples import Examples
from svib.data.own.numeric import as_values, channels_first
from svib.data.photos import Photos
from svib.data.pictures import Framing
from svib.errors import UserError


class ModuleBackbone(IdentityBackbone):
    """Holds a copy, so that the user's module is not frozen or moved."""

    def __init__(self, module: nn.Module) -> None:
        super().__init__()
        self.module = deepcopy(module)

    @property
    def batch_size(self) -> int:
        return 64

    def forward(self, inputs: Tensor) -> Tensor:
        features: Tensor = self.module(inputs.to(self.one))
        return features.flatten(1).to(self.one)


def as_backbone(model: str | Mapping[str, Any] | nn.Module | None, examples: Examples) -> Backbone:
    inputs = examples.inputs
    if isinstance(model, nn.Module):
        if inputs == "text":
            raise UserError("word attacks need the tokenizer too; give the model's name or folder")
        return ModuleBackbone(model)
    if (model is None) != (inputs == "features"):
        cure = "name a backbone" if model is None else "leave the backbone out"
        raise UserError(f"the inputs are of the kind {inputs}; {cure}")
    if model is None:
        return IdentityBackbone()
    config = validated(BackboneConfig, {"model": model} if isinstance(model, str) else model)
    if config.finetune:
        raise UserError("backbone.finetune needs a project; remove it, or use `svib init`")
    check_fit(backbone := open_pretrained(inputs, config), examples, "backbone")
    return backbone


def as_examples(inputs: Any, labels: Any = None, framing: Framing | None = None) -> Examples:
    """Images in floats keep their exact values. With `framing`, strings are image files."""
    array = _array(inputs)
    values: Any
    if framing and array.ndim == 1 and len(array):
        values = Photos("", np.array([str(Path(f).absolute()) for f in array], object), framing)
    elif array.ndim > 2 and array.dtype.kind == "f":
        if not 0 <= array.min() <= array.max() <= 1:
            raise UserError("pixels should be uint8, or floats from 0 to 1; undo any normalisation")
        values = channels_first(array.astype(np.float32), "inputs")
    else:
        values = as_values(array, "inputs")
    codes = np.zeros(len(values), int) if labels is None else _array(labels)
    if codes.shape != (len(values),) or codes.dtype.kind not in "biu" or codes.min() < 0:
        raise UserError(
            f"labels should be {len(values)} whole numbers from 0, one for each input, not "
            f"{codes.dtype} of shape {codes.shape}; pandas.factorize numbers names"
        )
    return Examples(np.arange(len(values)), codes.astype(np.int64), values)


def _array(given: Any) -> NDArray[Any]:
    if isinstance(given, Tensor):
        return given.detach().cpu().numpy()
    is_text = isinstance(given, list | tuple | pd.Series) and any(type(v) is str for v in given)
    return np.asarray(given, object if is_text else None)
