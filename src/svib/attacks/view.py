"""What an attack is shown: one text of a pair, or features in standard deviations."""

from copy import copy
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from svib.attacks.base import Attack
from svib.core.errors import UserError
from svib.data.examples import Examples
from svib.data.pairs import JOINT, in_place_of, side_of
from svib.models.backbones.base import encode, raw_inputs
from svib.models.backbones.plain import IdentityBackbone, StandardBackbone
from svib.models.classifier import Classifiers


class View:
    """Budgets are measured on `examples`, so an attack cannot touch what they leave out."""

    def __init__(self, attack: Attack, classifiers: Classifiers, examples: Examples) -> None:
        self.classifiers, self.examples, self._side = classifiers, examples, attack.side
        self.pairs: list[str] = list(examples.values) if examples.is_paired else []
        self._scaling: StandardBackbone | None = None
        if self.pairs:
            texts = [side_of(pair, attack.side) for pair in self.pairs]
            self.examples = replace(examples, values=np.array(texts, object))
        elif attack.unit == "std":
            if not isinstance(scaling := classifiers.backbone, StandardBackbone):
                raise UserError("unit: std needs standardised features; set backbone.standardise")
            values = encode(scaling, raw_inputs(examples)).cpu().numpy()
            self.classifiers, self.examples = copy(classifiers), replace(examples, values=values)
            self.classifiers.backbone, self._scaling = (
                IdentityBackbone().to(scaling.device),
                scaling,
            )

    def whole(self, rows: Any, inputs: Any) -> Any:
        """What the model reads, with `inputs` in the place of those `rows` of `examples`."""
        joints = int(bool(self.pairs) and self._side == "both")
        if isinstance(inputs, list) and any(text.count(JOINT) != joints for text in inputs):
            raise UserError("an attack proposed a text with U+FDD0, which is no character; mend it")
        if not self.pairs:
            return inputs
        return [
            in_place_of(self.pairs[r], self._side)(t) for r, t in zip(rows, inputs, strict=True)
        ]

    def restored(self, kept: NDArray[Any]) -> NDArray[Any]:
        """The features that are kept of proposals, in the unit of the data."""
        for place, features in enumerate(kept) if self._scaling else ():
            if features is not None and (scaling := self._scaling):
                unscaled = torch.from_numpy(features) * scaling.deviation.cpu() + scaling.mean.cpu()
                kept[place] = unscaled.numpy()
        return kept
