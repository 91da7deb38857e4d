"""No backbone at all, as in Deep VIB."""

import torch
from torch import Tensor, nn

from svib.backbones.base import Backbone


class PixelBackbone(Backbone):
    """Features are the pixels, from -1 to 1."""

    def __init__(self) -> None:
        super().__init__()
        # A parameter, so that it follows the device and the dtype.
        self.offset = nn.Parameter(torch.ones(()), requires_grad=False)

    @property
    def batch_size(self) -> int:
        return 1024

    def forward(self, pixels: Tensor) -> Tensor:
        return 2 * pixels.to(self.offset).flatten(1) - self.offset
