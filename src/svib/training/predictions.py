"""Per-example records of a head on clean inputs."""

import torch
from torch import Tensor

from svib.core.arrays import Arrays
from svib.core.records import INFORMATION
from svib.data.examples import Examples
from svib.models.bank import Bank, Weights
from svib.models.sampling import eval_logits
from svib.training.information import information

BATCH_SIZE = 4096
SCORES = ["prediction", "confidence", "log_likelihood"]
COLUMNS = [*SCORES, *INFORMATION]


def predict(weights: Weights, examples: Examples, features: Tensor, noisy: bool) -> Arrays:
    """`noisy` says whether the head sampled its latent in training."""
    head = Bank.stack([weights]).to(features.device)
    labels = torch.tensor(examples.labels, device=features.device)
    return scores(head, examples, features) | information(head, features, labels, noisy)


def scores(head: Bank, examples: Examples, features: Tensor) -> Arrays:
    labels, parts = torch.tensor(examples.labels, device=features.device), []
    for start in range(0, len(examples), BATCH_SIZE):
        rows = slice(start, start + BATCH_SIZE)
        log_p = eval_logits(head, features[rows], examples.ids[rows])[0].log_softmax(-1)
        top, predicted = log_p.max(-1)
        parts.append((predicted, top.exp(), log_p.gather(1, labels[rows, None])[:, 0]))
    columns = (torch.cat(column).cpu().numpy() for column in zip(*parts, strict=True))
    return dict(zip(SCORES, columns, strict=True))
