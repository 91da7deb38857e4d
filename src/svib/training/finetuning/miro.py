"""MIRO (Cha et al. 2022): keep each layer informative about the pretrained model's."""

import math
from copy import deepcopy

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from svib.core.errors import UserError
from svib.core.section import choices
from svib.models.backbones.base import Backbone, Inputs
from svib.models.backbones.config import MiroConfig
from svib.training.bound import barber_agakov

FIRST_VARIANCE, LEAST_VARIANCE = 0.1, 1e-5
# Of the variances' learning rate to the network's.
PACE = 10


class Miro:
    """The oracle is a frozen copy of `backbone` as it is now. `sample` shows the layers' widths."""

    def __init__(self, backbone: Backbone, config: MiroConfig, sample: Inputs) -> None:
        self.weight, self.layers = config.weight, list(config.layers or backbone.default_layers())
        for name in self.layers:
            if name not in (known := backbone.known_layers()):
                raise UserError(
                    f"backbone.finetune.miro.layers in params.yaml: no layer is named {name}; "
                    + choices(name, known)
                )
        self.oracle = deepcopy(backbone).requires_grad_(False).eval()
        start = math.log(math.expm1(FIRST_VARIANCE - LEAST_VARIANCE))
        self.raw_variances = nn.ParameterList(
            torch.full_like(values[0], start) for values in self.targets(sample)
        )

    @torch.no_grad()
    def targets(self, inputs: Inputs) -> list[Tensor]:
        return self.oracle.traced(inputs, self.layers)[1]

    def variances(self) -> list[Tensor]:
        return [F.softplus(raw) + LEAST_VARIANCE for raw in self.raw_variances]

    def term(self, targets: list[Tensor], outputs: list[Tensor]) -> Tensor:
        """The sum over layers of `0.5 * mean((f - f0)^2 / v + log v)`: the bound for a channel,
        negated and without its constants."""
        bounds = [
            barber_agakov(target, output, variance) / len(variance) + 0.5 * math.log(2 * math.pi)
            for target, output, variance in zip(targets, outputs, self.variances(), strict=True)
        ]
        return -torch.stack(bounds).sum()
