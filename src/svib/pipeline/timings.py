"""A few seconds of each kind of work, on this machine and with the task's own model and data."""

import resource
import sys
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
import torch

from svib.core.progress import part_of
from svib.data.examples import Dataset, Examples
from svib.models.backbones.base import Backbone, encode, features_of, raw_inputs
from svib.models.backbones.loading import open_pretrained
from svib.models.bank import Weights
from svib.models.classifier import Classifiers
from svib.numerics.devices import timed
from svib.numerics.precision import computing_in
from svib.objectives.base import HeadSpec
from svib.pipeline.params import Task
from svib.training.draws import initial_weights
from svib.training.finetuning.loop import finetune
from svib.training.loop import BankSizer, TrainingSet, bank_order, train_grid

LEAST_SECONDS = 0.5
MOST_EXAMPLES, MOST_STEPS, MOST_HEADS = 2048, 1024, 10


class Timings:
    """Seconds for one unit of work, each measured when it is first asked for."""

    def __init__(self, task: Task, dataset: Dataset, device: torch.device) -> None:
        self._task, self._dataset, self.device = task, dataset, device
        self._train = dataset.splits["train"]

    @cached_property
    def backbone(self) -> Backbone:
        return self._open().freeze()

    @cached_property
    def width(self) -> int:
        return features_of(self.backbone, self._train[:1]).shape[1]

    @cached_property
    def head(self) -> Weights:
        """An untrained head of the task's shape."""
        weights = initial_weights(self._task.head, self.width, len(self._dataset.classes), 0)
        del weights["class_means"]
        samples = self._task.head.predict
        return weights | ({} if samples == "mean" else {"samples": torch.tensor(samples)})

    @property
    def feature_bytes(self) -> int:
        """Of an example."""
        return 4 * self.width

    @property
    def head_bytes(self) -> int:
        return sum(value.nbytes for value in self.head.values())

    @cached_property
    def extraction(self) -> float:
        """Of an example."""
        backbone = self.backbone
        with computing_in(self._task.backbone.precision):
            return self._each(lambda n: features_of(backbone, self._sample(n)), MOST_EXAMPLES)

    @cached_property
    def forward(self) -> float:
        """Of an input, through the backbone and one head."""
        classifiers = Classifiers(self.backbone, {"": self.head})
        return self._on_inputs(
            lambda x: classifiers.logits(encode(self.backbone, x)), MOST_EXAMPLES
        )

    @cached_property
    def gradient(self) -> float:
        """The same, and back to the pixels."""
        classifiers = Classifiers(self.backbone, {"": self.head})

        def both_ways(pixels: Any) -> None:
            classifiers.logits(
                self.backbone(pixels.to(self.device).requires_grad_())
            ).sum().backward()

        return self._on_inputs(both_ways, min(self.backbone.batch_size, 100))

    @cached_property
    def tuning(self) -> float:
        """Of an example in one epoch."""
        assert self._task.backbone.finetune
        config = self._task.backbone.finetune.model_copy(update={"epochs": 1})
        backbone = self._open()
        batch, classes = config.batch_size, len(self._dataset.classes)

        def steps(count: int) -> None:
            finetune(backbone, self._sample(count * batch), classes, config)

        return self._each(steps, MOST_STEPS) / batch

    def head_step(self, heads: list[HeadSpec]) -> float:
        """Of one of `heads`, in a bank of the size that a run would take."""
        weights = sum(value.numel() for value in self.head.values())
        room = BankSizer(weights, self.device).capacity
        bank = sorted(heads, key=bank_order)[: room if self.device.type == "cuda" else MOST_HEADS]
        bank, classes = bank[: max(2, room)], len(self._dataset.classes)
        config = self._task.train.model_copy(update={"epochs": 1})

        def steps(count: int) -> None:
            rows = count * config.batch_size
            features = torch.rand(rows, self.width, device=self.device)
            data = TrainingSet(features, torch.arange(rows, device=self.device) % classes, classes)
            list(train_grid(bank, data, self._task.head, config))

        return self._each(steps, MOST_STEPS, set_up=True) / len(bank)

    def _open(self) -> Backbone:
        return open_pretrained(self._dataset.inputs, self._task.backbone).to(self.device)

    def _sample(self, count: int) -> Examples:
        return self._train[np.arange(count) % len(self._train)]

    def _on_inputs(self, work: Callable[[Any], Any], most: int) -> float:
        sample = self._sample(min(most, 32)).loaded()
        return self._each(lambda n: work(raw_inputs(sample[np.arange(n) % len(sample)])), most)

    def _each(self, work: Callable[[int], Any], most: int, set_up: bool = False) -> float:
        """Doubles the count until `work` takes long enough. With `set_up`, the time of a count of
        one is taken off."""

        def seconds(count: int) -> float:
            with part_of(lambda share: None, 1):
                return timed(lambda: work(count), self.device)[0]

        seconds(1)
        start = seconds(1) if set_up else 0.0
        count = min(2, most)  # An image alone passes twice.
        while (took := seconds(count)) < LEAST_SECONDS + 2 * start and count < most:
            count = min(most, 2 * count)
        return max(took - start, took / 2) / count


def peak_memory() -> int:
    """Of this process so far, in bytes."""
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak if sys.platform == "darwin" else 1024 * peak
