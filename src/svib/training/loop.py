"""Training a grid of heads, a bank at a time."""

import math
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import islice

import torch
from torch import Tensor

from svib.core.progress import Advance, progress
from svib.models.bank import Bank, Weights
from svib.numerics.precision import computing_in
from svib.objectives.base import HeadSpec
from svib.objectives.loss import Coefficients, Terms
from svib.store.checkpoints import Checkpoints
from svib.training.adam import Average, BankAdam
from svib.training.config import HeadConfig, TrainConfig
from svib.training.cuda_graph import CudaGraph
from svib.training.draws import batches, initial_weights
from svib.training.step import coefficients, custom_losses, loss

# On a CPU, a bank of this many weights stays in the cache.
CPU_BANK_WEIGHTS = 1_500_000
# A larger one shares more of a step's calls, which wins where memory is fast.
CPU_LARGE_BANK_WEIGHTS = 12_000_000
# Weights, two moments and up to three sets of gradients then take a quarter of a GPU.
GPU_BYTES_PER_WEIGHT = 96


@dataclass(frozen=True)
class TrainingSet:
    """`features` [examples, width] and `labels` [examples], on the device to train on."""

    features: Tensor
    labels: Tensor
    classes: int


class BankSizer:
    """Tries each size that may suit the device once, and keeps to the fastest. A CPU's results
    do not depend on the size, and a GPU has only one."""

    def __init__(self, weights_a_head: int, device: torch.device) -> None:
        rooms = [CPU_BANK_WEIGHTS, CPU_LARGE_BANK_WEIGHTS]
        if device.type == "cuda":
            rooms = [torch.cuda.get_device_properties(device).total_memory // GPU_BYTES_PER_WEIGHT]
        elif device.type != "cpu":
            rooms = rooms[:1]
        self._seconds = {max(1, room // weights_a_head): 0.0 for room in rooms}

    @property
    def capacity(self) -> int:
        return min(self._seconds, key=self._seconds.__getitem__)

    def record(self, seconds_a_head_and_step: float) -> None:
        self._seconds[self.capacity] = seconds_a_head_and_step


def train_grid(
    heads: Sequence[HeadSpec],
    data: TrainingSet,
    shape: HeadConfig,
    config: TrainConfig,
    checkpoints: Checkpoints | None = None,
) -> Iterator[tuple[HeadSpec, Weights | None]]:
    """Each head with its trained weights, or with None if it diverged, as its bank finishes."""
    checkpoints = checkpoints or Checkpoints()

    @lru_cache(maxsize=1)
    def initial(seed: int) -> Weights:
        weights = initial_weights(shape, data.features.shape[1], data.classes, seed)
        return {name: value.to(data.features) for name, value in weights.items()}

    sizer = BankSizer(sum(w.numel() for w in initial(heads[0].seed).values()), data.features.device)
    total = config.epochs * math.ceil(len(data.labels) / config.batch_size)
    with progress("train", len(heads) * config.epochs) as advance:
        for steps, group in _groups(heads, sizer, checkpoints):
            starts = [dict(initial(head.seed)) for head in group]
            if group[0].marginal != "class":
                for start in starts:
                    del start["class_means"]
            bank, began = Bank.stack(starts), time.perf_counter()
            with computing_in(config.precision):
                curves = _train_bank(bank, group, steps, data, config, checkpoints, advance)
            sizer.record((time.perf_counter() - began) / len(group) / max(1, total - steps))
            for index, head in enumerate(group):
                if (curve := curves[index]) is None:
                    yield head, None
                    continue
                weights = bank.head(index) | {"curve": curve}
                if shape.predict != "mean" and head.marginal:
                    weights["samples"] = torch.tensor(shape.predict)
                yield head, weights


def bank_order(head: HeadSpec) -> tuple[bool, bool, int]:
    """Heads without class means are not made to carry them, nor any to wait for a custom loss.
    Seeds stay together because heads of one seed share their draws."""
    return head.definition.loss is not None, head.marginal == "class", head.seed


def _groups(
    heads: Sequence[HeadSpec], sizer: BankSizer, checkpoints: Checkpoints
) -> Iterator[tuple[int, list[HeadSpec]]]:
    """Banks of heads that a stopped run left after the same number of steps, with that number."""
    alike: dict[tuple[int, tuple[bool, bool]], list[HeadSpec]] = {}
    for head in sorted(heads, key=bank_order):
        saved = checkpoints.load(head.name)
        steps = int(saved["steps"]) if saved else 0
        alike.setdefault((steps, bank_order(head)[:2]), []).append(head)
    for (steps, _), group in alike.items():
        while group:
            size = math.ceil(len(group) / math.ceil(len(group) / sizer.capacity))
            yield steps, group[:size]
            del group[:size]


def _train_bank(
    bank: Bank,
    heads: list[HeadSpec],
    done: int,
    data: TrainingSet,
    config: TrainConfig,
    checkpoints: Checkpoints,
    advance: Advance,
) -> list[Tensor | None]:
    """Train in place from step `done`, and give the curve of each head that stayed finite.

    No operation mixes heads: the losses are summed, and Adam works element by element.
    """
    device = data.features.device
    seeds = sorted({head.seed for head in heads})
    seed_of = torch.tensor([seeds.index(head.seed) for head in heads], device=device)
    weight = coefficients(heads, 0, config.epochs).to(data.features)
    sums = data.features.new_zeros(len(heads), len(Terms._fields))
    curves = sums.new_zeros(len(heads), config.epochs, len(Terms._fields))
    lr = data.features.new_tensor(config.lr)
    optimiser = BankAdam(bank, lr, config.adam_betas, done)
    bank.updates = optimiser.updates
    average = Average(bank, config.average, done)
    states = {}
    for index, head in enumerate(heads):
        totals = {"sums": sums[index], "curve": curves[index]}
        states[head.name] = optimiser.state(index) | average.state(index) | totals
        if done:
            saved = checkpoints.load(head.name)
            assert saved
            for part, value in states[head.name].items():
                value.copy_(torch.from_numpy(saved[part]))

    def step(rows: Tensor, noise: Tensor) -> None:
        rows = rows.index_select(0, seed_of)
        features = data.features.index_select(0, rows.flatten()).unflatten(0, rows.shape)
        terms = loss(
            bank,
            features,
            data.labels[rows],
            noise.index_select(0, seed_of),
            Coefficients(*weight),
            sampled_rate=config.vceb_rate == "sampled",
            custom=partial(custom_losses, heads, epoch / config.epochs) if is_custom else None,
        )
        terms.loss.mean(-1).sum().backward()
        optimiser.step()
        average.step()
        with torch.no_grad():
            sums.add_(torch.stack(terms, 1).sum(-1))

    # A custom loss may do what a CUDA graph cannot hold.
    is_custom = heads[0].definition.loss is not None
    run = CudaGraph(step) if device.type == "cuda" and not is_custom else step
    latent = bank.weights["mean_bias"].shape[-1]
    per_epoch = math.ceil(len(data.labels) / config.batch_size)
    advance(len(states) * (done // per_epoch))
    for epoch in range(done // per_epoch, config.epochs):
        weight.copy_(coefficients(heads, epoch, config.epochs))
        lr.fill_(config.lr * config.lr_decay ** (epoch // config.lr_decay_every))
        draws = batches(seeds, epoch, len(data.labels), config.batch_size, latent, device)
        for rows, noise in islice(draws, done % per_epoch, None):
            run(rows, noise)
            done += 1
            if done % per_epoch == 0:
                curves[:, epoch] = sums / len(data.labels)
                sums.zero_()
            for name, state in states.items() if checkpoints.due() else ():
                arrays = {part: value.cpu().numpy() for part, value in state.items()}
                checkpoints.save(name, {"steps": done, **arrays})
        advance(len(states))
    average.apply()
    finite = curves[..., 0].isfinite().all(1).tolist()
    return [c if finite[i] and optimiser.is_finite(i) else None for i, c in enumerate(curves)]
