"""Random streams that follow from a seed and a purpose alone."""

import numpy as np


def stream(seed: int, purpose: str) -> np.random.Generator:
    return np.random.default_rng([seed, *purpose.encode()])
