"""All that is random in a head, drawn from its seed alone and the same on every device."""

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor

from svib.models.bank import Weights
from svib.numerics.invariance import stream
from svib.training.config import HeadConfig

STEPS_PER_TRANSFER = 32


def initial_weights(config: HeadConfig, width: int, classes: int, seed: int) -> Weights:
    """Xavier-uniform with ReLU gain, and zero biases but for the scale's."""

    def xavier(name: str, rows: int, columns: int) -> Tensor:
        uniform = stream(seed, name).random((rows, columns), np.float32)
        return torch.from_numpy(2 * uniform - 1) * math.sqrt(12 / (rows + columns))

    hidden, latent = config.widths(width)
    widths = (width, *hidden)
    shapes = {f"hidden{layer}": shape for layer, shape in enumerate(pairwise(widths))}
    shapes["mean"] = (widths[-1], latent)
    if config.variance == "learned":
        shapes["scale"] = shapes["mean"]
    shapes["classifier"] = (latent, classes)
    weights = {"class_means": xavier("class_means", classes, latent)}
    for layer, (rows, columns) in shapes.items():
        weights[f"{layer}_weight"] = xavier(layer, rows, columns)
        weights[f"{layer}_bias"] = torch.zeros(columns)
    if "scale" in shapes:
        weights["scale_bias"] += config.scale_bias
    return weights


def batches(
    seeds: Sequence[int], epoch: int, examples: int, size: int, latent: int, device: torch.device
) -> Iterator[tuple[Tensor, Tensor]]:
    """One epoch's rows [seeds, batch] and standard normal noise [seeds, batch, latent]."""
    orders = np.stack([stream(seed, f"order{epoch}").permutation(examples) for seed in seeds])
    sources = [stream(seed, f"noise{epoch}") for seed in seeds]
    for rows in torch.from_numpy(orders).to(device).split(size * STEPS_PER_TRANSFER, dim=1):
        # From pinned memory the copy does not wait for the steps that are still running.
        noise = torch.empty(*rows.shape, latent, pin_memory=device.type == "cuda")
        for source, out in zip(sources, noise.numpy(), strict=True):
            source.standard_normal(dtype=np.float32, out=out)
        noise = noise.to(device, non_blocking=device.type == "cuda")
        yield from zip(rows.split(size, dim=1), noise.split(size, dim=1), strict=True)
