"""A step of fine-tuning with MIRO, against the same step without it."""

import math
from collections.abc import Callable

import timm
import torch
from torch import Tensor

from svib.bench import inputs
from svib.bench.case import WARM_UP, Agreement, Case, Lap, Settings, Side
from svib.bench.catalogue import Size
from svib.bench.models import TUNING_TOKENS, text_model
from svib.models.backbones.base import Backbone, Inputs, raw_inputs
from svib.models.backbones.config import BackboneConfig, FinetuneConfig, MiroConfig
from svib.models.backbones.image import ImageBackbone
from svib.models.backbones.loading import open_pretrained
from svib.numerics.devices import open_device, timed
from svib.numerics.precision import computing_in
from svib.training.finetuning.tuner import Tuner

QUICK_SIZE, SIZE = 64, 224
MOST_ERROR = 1e-5

Losses = tuple[float, float]
"""The cross-entropy before the first step, and before the last."""


class Step(Case):
    peers = ("plain fine-tuning",)

    def open(self) -> Backbone:
        raise NotImplementedError

    def batch(self, round: int) -> Inputs:
        raise NotImplementedError

    def ours(self) -> Side:
        return lambda round: self._lap(round, weight=0.1)

    def peer(self, name: str) -> Side:
        open_device(self.settings.device)  # The peer is our own code here, and gets our settings.
        return lambda round: self._lap(round, weight=0)

    def compare(self, ours: list[Losses], theirs: list[Losses]) -> Agreement:
        pairs = list(zip(ours, theirs, strict=True))
        same = all(math.isclose(a[0], b[0], rel_tol=MOST_ERROR) for a, b in pairs)
        parted = all(math.isfinite(a[1]) and a[1] != b[1] for a, b in pairs)
        start, end = "the same" if same else "another", "another" if parted else "no other"
        return Agreement(same and parted, f"{start} cross-entropy at first, and {end} at the end")

    def _lap(self, round: int, weight: float) -> Lap:
        batch, lower = self.batch(round), computing_in(self.settings.precision)
        labels = torch.arange(len(batch), device=self.device) % 2
        config = FinetuneConfig(miro=MiroConfig(weight=weight))
        tuner = Tuner(self.open().to(self.device), 2, config, batch[:1])
        first = float(lower(tuner.step)(batch, labels))  # It also allocates Adam's moments.
        steps = 1 if round == WARM_UP else self.size.length

        def run() -> Losses:
            return first, float([tuner.step(batch, labels) for _ in range(steps)][-1])

        def passes() -> None:
            assert tuner.miro
            tuner.miro.targets(batch)
            tuner.model(batch).sum().backward()

        floor: Callable[[], float] = lower(lambda: steps * timed(passes, self.device)[0])
        return Lap(lower(run), floor=floor if weight else None)


class Images(Step):
    """By default the published ResNet-50, whose time does not depend on its weights."""

    def __init__(self, name: str, size: Size, settings: Settings) -> None:
        super().__init__(name, size, settings)
        self.side = QUICK_SIZE if settings.quick else SIZE
        model = settings.image_model or "ResNet-50"
        self.work = f"{size.length} steps of {size.examples} images, {model} at {self.side} px"

    def open(self) -> Backbone:
        if model := self.settings.image_model:
            return open_pretrained("image", BackboneConfig(model=model, size=self.side))
        torch.manual_seed(0)
        return ImageBackbone(timm.create_model("resnet50"), self.side)

    def batch(self, round: int) -> Tensor:
        generator = torch.Generator().manual_seed(round + 1)
        pixels = torch.rand(self.size.examples, 3, self.side, self.side, generator=generator)
        return pixels.to(self.device)


class Texts(Step):
    def __init__(self, name: str, size: Size, settings: Settings) -> None:
        super().__init__(name, size, settings)
        timed_texts = self.rows(settings.rounds).start
        self.examples, _ = inputs.parted(inputs.texts(settings), timed_texts, 0)
        kind = "base" if settings.device == "cuda" else "tiny"
        model, tokens = text_model(settings, kind, self.examples), settings.max_tokens
        self.backbone = BackboneConfig(
            model=model, max_tokens=tokens or TUNING_TOKENS, pooling="first"
        )
        self.work = (
            f"{size.length} steps of {size.examples} texts, "
            f"{settings.text_model or f'BERT-{kind}'} at {self.backbone.max_tokens} tokens"
        )

    def open(self) -> Backbone:
        return open_pretrained("text", self.backbone)

    def batch(self, round: int) -> Inputs:
        return raw_inputs(self.examples[self.rows(round)])
