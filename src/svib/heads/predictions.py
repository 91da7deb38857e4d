"""Per-example records of a head on clean inputs."""

import pandas as pd
import torch
from torch import Tensor

from svib.data.examples import Examples
from svib.heads.bank import Bank, Weights
from svib.heads.sampling import judged

BATCH_SIZE = 4096


def predict(
    name: str, weights: Weights, split: str, examples: Examples, features: Tensor
) -> pd.DataFrame:
    head = Bank.stack([weights]).to(features.device)
    labels = torch.tensor(examples.labels, device=features.device)
    parts = []
    for start in range(0, len(examples), BATCH_SIZE):
        rows = slice(start, start + BATCH_SIZE)
        log_p = judged(head, features[rows], examples.ids[rows])[0].log_softmax(-1)
        top, predicted = log_p.max(-1)
        columns = {
            "prediction": predicted,
            "confidence": top.exp(),
            "log_likelihood": log_p.gather(1, labels[rows, None])[:, 0],
        }
        parts.append(pd.DataFrame({key: value.cpu().numpy() for key, value in columns.items()}))
    return pd.concat(parts).assign(
        head=name, split=split, example=examples.ids, label=examples.labels
    )
