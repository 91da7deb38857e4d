"""Per-example records of a head on clean inputs."""

import pandas as pd
import torch
from torch import Tensor

from svib.data.examples import Examples
from svib.heads.bank import Bank, Weights

BATCH_SIZE = 4096


def predict(
    name: str, weights: Weights, split: str, examples: Examples, features: Tensor
) -> pd.DataFrame:
    head = Bank.stack([weights]).to(features.device)
    predicted = torch.cat([head(batch)[0].argmax(-1) for batch in features.split(BATCH_SIZE)])
    return pd.DataFrame(
        {
            "head": name,
            "split": split,
            "example": examples.ids,
            "label": examples.labels,
            "prediction": predicted.cpu().numpy(),
        }
    )
