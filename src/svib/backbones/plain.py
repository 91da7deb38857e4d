"""No model at all: for pixels, as in Deep VIB, and for ready-made features."""

import torch
from torch import Tensor, nn

from svib.backbones.base import Backbone


class IdentityBackbone(Backbone):
    def __init__(self) -> None:
        super().__init__()
        # A parameter, so that it follows the device and the dtype.
        self.one = nn.Parameter(torch.ones(()), requires_grad=False)

    @property
    def batch_size(self) -> int:
        return 1024

    def forward(self, features: Tensor) -> Tensor:
        return features.to(self.one)


class PixelBackbone(IdentityBackbone):
    """Features are the pixels, from -1 to 1."""

    def forward(self, pixels: Tensor) -> Tensor:
        return 2 * pixels.to(self.one).flatten(1) - self.one
