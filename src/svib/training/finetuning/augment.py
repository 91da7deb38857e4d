"""DomainBed's augmentation of training images."""

__lazy_modules__ = ["torchvision.transforms"]


import numpy as np
import torch
from torch import Tensor
from torchvision.transforms import v2

CROPPED_AREA, JITTER, GREY_SHARE = (0.7, 1.0), 0.3, 0.1


def augmented(pixels: Tensor, seed: int, step: int) -> Tensor:
    """Each image gets draws of its own, which follow from `seed` and `step`."""
    change = v2.Compose(
        [
            v2.RandomResizedCrop(pixels.shape[-2:], CROPPED_AREA),
            v2.RandomHorizontalFlip(),
            v2.ColorJitter(JITTER, JITTER, JITTER, JITTER),
            v2.RandomGrayscale(GREY_SHARE),
        ]
    )
    with torch.random.fork_rng(devices=[]):
        # The generator keeps only 32 bits of a seed.
        mixed = np.random.SeedSequence([seed, step]).generate_state(1)
        torch.default_generator.manual_seed(int(mixed[0]))
        return torch.stack([change(image) for image in pixels])
