"""Training a grid of heads, a bank at a time."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache

import torch
from torch import Tensor

from svib.config.heads import HeadConfig, TrainConfig
from svib.heads.bank import Bank, Weights
from svib.heads.draws import batches, initial_weights
from svib.heads.loss import Coefficients, coefficients, loss
from svib.heads.objectives import HeadSpec
from svib.heads.replay import Replay
from svib.progress import Advance, progress

# A step is bound by the optimiser's memory traffic, so on a CPU a bank should fit the cache.
CPU_BANK_WEIGHTS = 1_500_000
# Weights, two moments and up to three sets of gradients then take a quarter of a GPU.
GPU_BYTES_PER_WEIGHT = 96


@dataclass(frozen=True)
class TrainingSet:
    """`features` [examples, width] and `labels` [examples], on the device to train on."""

    features: Tensor
    labels: Tensor
    classes: int


def train_grid(
    heads: Sequence[HeadSpec], data: TrainingSet, shape: HeadConfig, config: TrainConfig
) -> Iterator[tuple[HeadSpec, Weights | None]]:
    """Each head with its trained weights, or with None if it diverged, as its bank finishes."""

    @cache
    def initial(seed: int) -> Weights:
        weights = initial_weights(shape, data.features.shape[1], data.classes, seed)
        return {name: value.to(data.features) for name, value in weights.items()}

    capacity = _bank_capacity(initial(heads[0].seed), data.features.device)
    with progress("train", len(heads) * config.epochs) as advance:
        for group in _groups(heads, capacity):
            starts = [dict(initial(head.seed)) for head in group]
            if group[0].marginal != "class":
                for start in starts:
                    del start["class_means"]
            bank = Bank.stack(starts)
            sound = _train_bank(bank, group, data, config, advance)
            for index, head in enumerate(group):
                weights = bank.head(index)
                if shape.predict != "mean" and head.marginal:
                    weights["samples"] = torch.tensor(shape.predict)
                yield head, weights if sound[index] else None


def _bank_capacity(head: Weights, device: torch.device) -> int:
    room = CPU_BANK_WEIGHTS
    if device.type == "cuda":
        room = torch.cuda.get_device_properties(device).total_memory // GPU_BYTES_PER_WEIGHT
    return max(1, room // sum(value.numel() for value in head.values()))


def _groups(heads: Sequence[HeadSpec], capacity: int) -> Iterator[list[HeadSpec]]:
    """Heads without class means are not made to carry them, and seeds stay together because
    heads of one seed share their draws."""
    for with_means in (False, True):
        alike = [head for head in heads if (head.marginal == "class") == with_means]
        alike.sort(key=lambda head: head.seed)
        count = math.ceil(len(alike) / capacity)
        for part in range(count):
            yield alike[part * len(alike) // count : (part + 1) * len(alike) // count]


def _train_bank(
    bank: Bank,
    heads: list[HeadSpec],
    data: TrainingSet,
    config: TrainConfig,
    advance: Advance,
) -> list[bool]:
    """Train in place, and say which heads stayed finite.

    No operation mixes heads: the losses are summed, and Adam works element by element.
    """
    device = data.features.device
    on_cuda = device.type == "cuda"
    seeds = sorted({head.seed for head in heads})
    seed_of = torch.tensor([seeds.index(head.seed) for head in heads], device=device)
    weight = coefficients(heads, 0, config.epochs).to(data.features)
    total = data.features.new_zeros(len(heads))
    lr = data.features.new_tensor(config.lr)
    optimiser = torch.optim.Adam(
        bank.requires_grad_().parameters(), lr, config.adam_betas, fused=True, capturable=on_cuda
    )

    def step(rows: Tensor, noise: Tensor) -> None:
        rows = rows.index_select(0, seed_of)
        features = data.features.index_select(0, rows.flatten()).unflatten(0, rows.shape)
        losses = loss(
            bank,
            features,
            data.labels[rows],
            noise.index_select(0, seed_of),
            Coefficients(*weight),
            sampled_rate=config.vceb_rate == "sampled",
        )
        losses.sum().backward()
        optimiser.step()
        optimiser.zero_grad()
        total.add_(losses.detach())

    run = Replay(step) if on_cuda else step
    latent = bank.weights["mean_bias"].shape[-1]
    for epoch in range(config.epochs):
        weight.copy_(coefficients(heads, epoch, config.epochs))
        lr.fill_(config.lr * config.lr_decay ** (epoch // config.lr_decay_every))
        for rows, noise in batches(
            seeds, epoch, len(data.labels), config.batch_size, latent, device
        ):
            run(rows, noise)
        advance(len(heads))

    sound = total.isfinite()
    for value in bank.parameters():
        # A gradient that overflows when squared leaves its weight finite, but stuck for good.
        for state in (value.detach(), optimiser.state[value]["exp_avg_sq"]):
            sound &= state.flatten(1).isfinite().all(1)
    return sound.tolist()
