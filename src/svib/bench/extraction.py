"""Features of JPEG files and of texts, against a plain DataLoader loop over the stock model."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from torch import Tensor
from torch.utils.data import DataLoader
from torchvision import transforms

from svib.bench import inputs
from svib.bench.case import WARM_UP, Agreement, Case, Lap, Settings, Side
from svib.bench.catalogue import Size
from svib.bench.models import image_model, image_size, text_model
from svib.bench.stock import open_stock
from svib.data.examples import Examples
from svib.models.backbones.base import encode, features_of, raw_inputs
from svib.models.backbones.config import BackboneConfig
from svib.models.backbones.loading import open_pretrained
from svib.numerics.devices import timed
from svib.numerics.precision import computing_in

PEER_BATCH, MOST_WORKERS = 32, 8
MOST_ERROR = {"float32": 1e-4, "tf32": 0.02, "bfloat16": 0.1}


class Extraction(Case):
    peers = ("plain loop",)
    inputs: str
    backbone: BackboneConfig
    examples: Examples

    def extract(self, backbone: Any, examples: Examples) -> Tensor:
        raise NotImplementedError

    def bare(self, backbone: Any, examples: Examples) -> Callable[[], Tensor]:
        """The backbone's work alone, on inputs that are already read."""
        raise NotImplementedError

    def plain(self, stock: Any, values: list[Any]) -> list[Tensor]:
        raise NotImplementedError

    def ours(self) -> Side:
        backbone = open_pretrained(self.inputs, self.backbone).to(self.device).freeze()
        lower = computing_in(self.settings.precision)

        def lap(round: int) -> Lap:
            examples = self._examples(round)
            return Lap(
                lower(lambda: self.extract(backbone, examples).cpu().numpy()),
                floor=lower(lambda: timed(self.bare(backbone, examples), self.device)[0]),
            )

        return lap

    def peer(self, name: str) -> Side:
        stock = open_stock(self.inputs, self.backbone, self.device)

        def lap(round: int) -> Lap:
            values = list(self._examples(round).values)
            return Lap(torch.no_grad()(lambda: torch.cat(self.plain(stock, values)).cpu().numpy()))

        return lap

    def compare(self, ours: list[NDArray[Any]], theirs: list[NDArray[Any]]) -> Agreement:
        mine, other = np.concatenate(ours), np.concatenate(theirs)
        error = np.linalg.norm(mine - other) / np.linalg.norm(other)
        holds = error <= MOST_ERROR[self.settings.precision]
        return Agreement(bool(holds), f"features differ by {error:.1e} of their length")

    def _examples(self, round: int) -> Examples:
        rows = np.arange(self.size.examples) + self.rows(round).start
        short = round == WARM_UP and self.device.type == "cpu"
        return self.examples[rows[: 4 if short else None] % len(self.examples)]


class Images(Extraction):
    inputs = "image"

    def __init__(self, name: str, size: Size, settings: Settings) -> None:
        super().__init__(name, size, settings)
        self.examples, self.side = inputs.image_paths(settings), image_size(settings)
        sample = inputs.cropped(self.examples[:16], self.side)
        self.backbone = BackboneConfig(model=image_model(settings, sample), size=self.side)
        model = settings.image_model or "InceptionV3"
        self.work = f"{size.examples} files, {model} at {self.side} px"

    def extract(self, backbone: Any, examples: Examples) -> Tensor:
        return features_of(backbone, inputs.cropped(examples, self.side))

    def bare(self, backbone: Any, examples: Examples) -> Callable[[], Tensor]:
        batch = inputs.cropped(examples, self.side)
        pixels = torch.as_tensor(raw_inputs(batch), device=self.device)
        return lambda: encode(backbone, pixels)

    def plain(self, stock: Any, values: list[Any]) -> list[Tensor]:
        steps = (
            transforms.Resize(self.side),
            transforms.CenterCrop(self.side),
            transforms.ToTensor(),
        )
        prepare = transforms.Compose(steps)

        def collate(paths: list[Any]) -> Tensor:
            return torch.stack([prepare(Image.open(path).convert("RGB")) for path in paths])

        # On a CPU, the model already has every core.
        workers = {
            "num_workers": MOST_WORKERS,
            "multiprocessing_context": "fork",
            "pin_memory": True,
        }
        options: Any = workers if self.device.type == "cuda" else {}
        loader: Any = DataLoader(values, PEER_BATCH, collate_fn=collate, **options)  # type: ignore[arg-type]
        return [stock(batch) for batch in loader]


class Texts(Extraction):
    inputs = "text"

    def __init__(self, name: str, size: Size, settings: Settings) -> None:
        super().__init__(name, size, settings)
        self.examples = inputs.texts(settings)[: size.examples * (settings.rounds + 1)]
        model = text_model(settings, "base", self.examples)
        self.backbone = BackboneConfig(model=model, max_tokens=settings.max_tokens, pooling="first")
        self.work = f"{size.examples} texts, {settings.text_model or 'BERT-base'}"

    def extract(self, backbone: Any, examples: Examples) -> Tensor:
        return features_of(backbone, examples)

    def bare(self, backbone: Any, examples: Examples) -> Callable[[], Tensor]:
        sequences = backbone.tokenize(list(examples.values))
        return lambda: backbone.encode(sequences)

    def plain(self, stock: Any, values: list[Any]) -> list[Tensor]:
        loader: Any = DataLoader(values, PEER_BATCH, collate_fn=stock.padded_batch)  # type: ignore[arg-type]
        return [stock.of_batch(batch) for batch in loader]
