"""What a head keeps of the input and of the label. Each estimate is in nats, and is the mean of
a number for each example. `docs/method.md` derives them."""

import math

import numpy as np
import torch
from torch import Tensor

from svib.core.arrays import Arrays
from svib.core.records import INFORMATION
from svib.models.bank import Bank
from svib.numerics.invariance import stream
from svib.objectives.loss import divergence, entropy

SAMPLES, BATCH_SIZE = 12, 512


def information(head: Bank, features: Tensor, labels: Tensor, noisy: bool) -> Arrays:
    """The columns `INFORMATION`, for a bank of one head. A head that is not `noisy` has no
    finite bound on I(X;Z)."""
    classes, latent = head.weights["classifier_weight"].shape[:0:-1]
    log_prior = (torch.bincount(labels.cpu(), minlength=classes) / len(labels)).log().to(features)
    # The same for every batch and head, which biases no mean.
    draws = stream(0, "information").standard_normal((SAMPLES, BATCH_SIZE, latent), np.float32)
    noise = torch.from_numpy(draws).to(features) if noisy else None
    rates, fits, spreads, averages = [], [], [], []
    for x, y in zip(features.split(BATCH_SIZE), labels.split(BATCH_SIZE), strict=True):
        rate, z = _encoded(head, x, y, noise, log_prior)
        log_p = head.classify(z.flatten(0, 1)[None])[0].log_softmax(-1).unflatten(0, z.shape[:2])
        rates.append(rate)
        fits.append(log_p[:, torch.arange(len(y), device=y.device), y].mean(0) - log_prior[y])
        spreads.append(entropy(log_p).mean(0))
        averages.append(log_p.exp().mean(0))
    rate, fit, spread, average = (torch.cat(p).cpu() for p in (rates, fits, spreads, averages))
    columns = rate, fit, _entropy_given_label(average, labels.cpu()), spread
    return {name: column.numpy() for name, column in zip(INFORMATION, columns, strict=True)}


def _encoded(
    head: Bank, x: Tensor, y: Tensor, noise: Tensor | None, log_prior: Tensor
) -> tuple[Tensor, Tensor]:
    """The rate, and samples of z as [samples, batch, latent]."""
    if noise is None:
        return x.new_full((len(x),), math.inf), head.latent(x)
    mean, scale = head.encode(x[None])
    z = mean + noise[:, : len(x)] * (1 if scale is None else scale)
    if "class_means" not in head.weights:
        return divergence(mean, scale)[0], z
    # Against the mixture of the class marginals, which is at least its own class's part.
    return divergence(mean - head.weights["class_means"][:, y], scale)[0] - log_prior[y], z


def _entropy_given_label(probabilities: Tensor, labels: Tensor) -> Tensor:
    """Each example's cross-entropy with the mean prediction of its class."""
    result = probabilities.new_empty(len(labels))
    for label in labels.unique():
        members = probabilities[rows := labels == label].double()
        result[rows] = -torch.xlogy(members, members.mean(0)).sum(1).to(result)
    return result
