"""Steps inside an L-infinity or L2 ball around each clean image, or row of features."""

from dataclasses import dataclass

import torch
from torch import Tensor

from svib.numerics.invariance import squared_length


@dataclass(frozen=True)
class Ball:
    """`radius` is one number, or one for each image in the form of `by_row`."""

    norm: str
    radius: float | Tensor

    def direction(self, gradient: Tensor) -> Tensor:
        """The steepest step of unit length; none where the gradient is zero or not finite."""
        gradient = gradient.nan_to_num(0, 0, 0)
        return gradient.sign() if self.norm == "linf" else unit(gradient)

    def project(self, pixels: Tensor, clean: Tensor) -> Tensor:
        offset = pixels - clean
        if self.norm == "linf":
            offset = offset.clamp(min=-self.radius).clamp(max=self.radius)
        else:
            offset = unit(offset) * _length(offset).clamp(max=self.radius)
        moved = clean + offset
        if clean.ndim > 2:
            return moved.clamp(0, 1)
        # Features have no bounds, and a large one could be rounded out of the ball.
        return torch.where((moved - clean).abs() > offset.abs(), moved.nextafter(clean), moved)

    def step(
        self, pixels: Tensor, gradient: Tensor, share: float | Tensor, clean: Tensor
    ) -> Tensor:
        """Move by `share` of the radius: one number, or one for each image."""
        length = torch.as_tensor(share * self.radius, dtype=pixels.dtype).to(pixels.device)
        return self.project(pixels + by_row(length, pixels) * self.direction(gradient), clean)

    def random_start(self, clean: Tensor, seed: int, restart: int) -> Tensor:
        """The same offset for every image, so that an image's place in a batch does not matter."""
        generator = torch.Generator().manual_seed(seed)
        for _ in range(restart):
            draw = torch.rand(1, *clean.shape[1:], generator=generator)
        offset = (2 * draw - 1).to(clean)
        offset = offset if self.norm == "linf" else unit(offset)
        return self.project(clean + self.radius * offset, clean)


def unit(images: Tensor) -> Tensor:
    tiny = torch.finfo(images.dtype).tiny
    # Scaled first, since the square of a faint gradient underflows.
    scaled = images / by_row(images.abs().amax(tuple(range(1, images.ndim))), images).clamp(
        min=tiny
    )
    return scaled / _length(scaled).clamp(min=tiny)


def _length(images: Tensor) -> Tensor:
    return by_row(squared_length(images).sqrt(), images)


def by_row(values: Tensor, images: Tensor) -> Tensor:
    return values.view(-1, *[1] * (images.ndim - 1))
