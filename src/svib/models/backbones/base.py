"""What the rest of the pipeline needs of a backbone."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from torch import Tensor, nn

from svib.core.errors import UserError, first_line
from svib.data.examples import Examples

Inputs = Tensor | list[str]
"""Raw inputs: pixels in [0, 1] as [batch, channels, height, width], features, or strings."""


class Published(NamedTuple):
    """The classifier that a model was published with. `head` is it on our features, and `stock`
    gives its logits as its own library computes them. `order` is each class's place among the
    logits, or None if they have no names."""

    head: dict[str, Tensor]
    stock: Callable[[Any], Tensor]
    order: list[int] | None


class Backbone(nn.Module):
    """Raw inputs in, features [batch, width] out."""

    width: int

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    @property
    def batch_size(self) -> int:
        """How many inputs keep the device busy without filling its memory."""
        raise NotImplementedError

    def freeze(self, portable: bool = False) -> Self:
        """Fix the weights for good. A `portable` backbone keeps to PyTorch's public operators,
        so that it can be exported or differentiated twice."""
        return self.requires_grad_(False).eval()

    def train(self, mode: bool = True) -> Self:
        """Fine-tuning keeps the pretrained statistics of BatchNorm and of all that is like it."""
        super().train(mode)
        for module in self.modules():
            if getattr(module, "running_var", None) is not None:
                module.eval()
        return self

    def published(self, classes: Sequence[str]) -> Published | None:
        """None unless the model came with a classifier that may be one for `classes`."""
        return None

    def default_layers(self) -> list[str]:
        """The stem and each block."""
        raise NotImplementedError

    def known_layers(self) -> list[str]:
        return self.default_layers()

    def traced(self, inputs: Any, layers: Sequence[str]) -> tuple[Tensor, list[Tensor]]:
        """The features, and what each of `layers` gives as [positions, channels]. Two copies of a
        model that is not frozen give the same positions, whether they are training or not."""
        raise NotImplementedError


def load_weights(module: nn.Module, weights: Mapping[str, Tensor]) -> None:
    """Some layers refuse weights that come without their own notes of a version."""
    state = module.state_dict()
    state.clear()
    state.update(weights)
    module.load_state_dict(state)


def raw_inputs(examples: Examples) -> Inputs:
    if examples.is_text:
        return list(examples.values)
    values = np.asarray(examples.values)
    scale = 255 if values.dtype == np.uint8 else 1
    return torch.from_numpy(values.astype(np.float32, copy=False) / scale)


@torch.no_grad()
def encode(backbone: Backbone, inputs: Inputs) -> Tensor:
    size = backbone.batch_size
    return torch.cat([backbone(inputs[i : i + size]) for i in range(0, len(inputs), size)])


def features_of(backbone: Backbone, examples: Examples) -> Tensor:
    """Only a batch or two are in memory at a time."""
    batches = examples.batches(backbone.batch_size)
    return torch.cat([encode(backbone, raw_inputs(batch)) for batch in batches])


@torch.no_grad()
def check_fit(backbone: Backbone, examples: Examples, key: str) -> None:
    """Stop unless the backbone can read the examples. `key` names its params in the message."""
    try:
        backbone.eval()(raw_inputs(examples[:1]))
    except (RuntimeError, AssertionError, ValueError) as error:
        raise UserError(
            f"{key}: the model cannot read this data ({first_line(error)}); "
            f"choose another {'pooling' if examples.is_text else 'size'} or model"
        ) from error
    # In a decoder such as GPT-2, the first token sees no other.
    if examples.is_text and torch.allclose(*backbone(["a fine day", "a long, dull film"])):
        raise UserError(f"{key}: the model gives all texts the same features; set pooling: mean")
