"""The arguments of a Python call as the pipeline's examples, backbones and params."""

from collections.abc import Mapping
from contextlib import suppress
from copy import deepcopy
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import Field, field_validator, model_validator
from torch import Tensor, nn

from svib.attacks.config import Attacks, check_attacks
from svib.core.errors import UserError
from svib.core.section import BadKey, Section, validated
from svib.data.decoding import CropSettings
from svib.data.depth import DARKEST, Span, white_of
from svib.data.examples import Examples
from svib.data.image_files import ImageFiles
from svib.data.readers.numeric import as_values, channels_first
from svib.evaluation.config import Comparisons
from svib.models.backbones.base import Backbone, check_fit
from svib.models.backbones.config import IDENTITY, BackboneConfig
from svib.models.backbones.loading import open_pretrained
from svib.models.backbones.plain import IdentityBackbone, StandardBackbone
from svib.objectives.grid import GridConfig
from svib.pipeline.executors.config import Device
from svib.training.config import HeadConfig, TrainConfig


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
    if model is None and inputs != "features":
        raise UserError(f"the inputs are of the kind {inputs}; name a backbone")
    given = {"model": model or IDENTITY} if model is None or isinstance(model, str) else model
    config = validated(BackboneConfig, given)
    if (config.model == IDENTITY) != (inputs == "features"):
        cure = "name a backbone" if config.model == IDENTITY else "leave the backbone out"
        raise UserError(f"the inputs are of the kind {inputs}; {cure}")
    if inputs == "features":
        return StandardBackbone.fitted(examples.values, config.standardise) or IdentityBackbone()
    if config.finetune:
        raise UserError("backbone.finetune needs a project; remove it, or use `svib init`")
    check_fit(backbone := open_pretrained(inputs, config), examples, "backbone")
    return backbone


def white_in(inputs: Any) -> int | None:
    """The value of white, if `inputs` are images of whole numbers deeper than 8 bits."""
    array = _array(inputs)
    if array.ndim > 2 and array.size and array.dtype.kind in "ui" and array.dtype != np.uint8:
        with suppress(ValueError):  # `as_examples` says what is wrong.
            return white_of([Span.of(array)])
    return None


def as_examples(
    inputs: Any, labels: Any = None, cropping: CropSettings | None = None, white: int | None = None
) -> Examples:
    """Images in floats from 0 to 1 keep their exact values, and deeper ones are on the scale
    `white`. With `cropping`, strings are image files."""
    array = _array(inputs)
    values: Any
    if cropping and array.ndim == 1 and len(array):
        values = ImageFiles(
            "", np.array([str(Path(f).absolute()) for f in array], object), cropping
        )
    elif array.ndim > 2 and array.dtype.kind == "f":
        low, high = array.min(), array.max()
        if not (low >= 0 and (high <= 1 or DARKEST <= high <= 255)):
            raise UserError(
                "pixels should be uint8, or floats from 0 to 1 or to 255; undo any normalisation"
            )
        values = channels_first(array.astype(np.float32) / (1 if high <= 1 else 255), "inputs")
    else:
        values = as_values(array, "inputs", white)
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
    if not isinstance(given, list | tuple | pd.Series):
        return np.asarray(given)
    firsts = (next(iter(v), None) if isinstance(v, list | tuple) else v for v in given)
    return np.asarray(list(given), object if any(type(v) is str for v in firsts) else None)


class TrainCall(Section):
    grid: GridConfig
    train: TrainConfig
    head: HeadConfig
    device: Device


class AttackCall(Section):
    # Whether each seed has its own examples in a search for the nearest mistake.
    deals: ClassVar[bool] = False

    inputs: str
    classes: int
    attacks: Attacks

    @field_validator("attacks", mode="before")
    @classmethod
    def _on_all(cls, given: Any) -> Any:
        filled = dict(given) if isinstance(given, dict) else {}
        for name, keys in filled.items():
            if isinstance(keys, dict):
                if keys.get("heads", "all") != "all":
                    raise BadKey(f"{name}.heads", "does not apply; pick heads with Heads.only")
                is_dealt = cls.deals and keys.get("kind", name) == "distance"
                filled[name] = {**({} if is_dealt else {"examples": "all"}), "heads": "all", **keys}
        return filled or given

    @model_validator(mode="after")
    def _attacks_suit(self) -> Self:
        check_attacks(self.attacks, self.inputs, self.classes)
        return self


class FindingsCall(AttackCall):
    deals = True

    attacks: Attacks = Field(default_factory=dict)
    objectives: list[str]
    comparisons: Comparisons = Comparisons()

    @model_validator(mode="after")
    def _comparisons_suit(self) -> Self:
        if "seeds" in self.comparisons.model_fields_set:
            raise BadKey("comparisons.seeds", "does not apply; list the seeds in the grid")
        self.comparisons.check(self.objectives, self.attacks)
        return self
