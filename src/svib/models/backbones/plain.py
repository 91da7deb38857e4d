"""No model at all: for pixels, as in Deep VIB, and for ready-made features."""

from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from svib.models.backbones.base import Backbone

# Heads train well on features whose deviations lie within this factor of 1.
MOST_SCALE = 5
VALUES_AT_ONCE = 2**22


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


class StandardBackbone(IdentityBackbone):
    """Features less their mean, over their standard deviation. Those are of the training split."""

    mean: Tensor
    deviation: Tensor

    def __init__(self, mean: Tensor, deviation: Tensor) -> None:
        super().__init__()
        self.register_buffer("mean", mean.float())
        self.register_buffer("deviation", deviation.float())

    @classmethod
    def fitted(cls, train: NDArray[Any], wanted: bool | None) -> Self | None:
        """None unless `wanted`, or by default where every column is of a usual scale."""
        parts = np.array_split(train, 1 + train.size // VALUES_AT_ONCE)
        mean = sum(part.sum(0, np.float64) for part in parts) / len(train)
        deviation = np.sqrt(sum(np.square(part - mean).sum(0) for part in parts) / len(train))
        varies = np.ptp(train, axis=0) > 0
        is_usual = (deviation <= MOST_SCALE) & (np.abs(mean) <= MOST_SCALE)
        is_usual &= (deviation >= 1 / MOST_SCALE) | ~varies
        if wanted is False or (wanted is None and is_usual.all()):
            return None
        return cls(torch.tensor(mean), torch.tensor(np.where(varies, deviation, 1)))

    def forward(self, features: Tensor) -> Tensor:
        return (features.to(self.one) - self.mean) / self.deviation


class PixelBackbone(IdentityBackbone):
    """Features are the pixels, from -1 to 1."""

    def forward(self, pixels: Tensor) -> Tensor:
        return 2 * pixels.to(self.one).flatten(1) - self.one
