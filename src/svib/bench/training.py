"""A bank against a plain loop over one head, on random features of the real shapes."""

from collections.abc import Iterator
from functools import cached_property, partial
from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.utils.data import DataLoader, TensorDataset

from svib.bench.case import WARM_UP, Agreement, Case, Lap, Settings, Side
from svib.bench.catalogue import Size
from svib.bench.models import DEFAULT_GRID, PAPER_GRID, spread
from svib.bench.plain import PlainHead, train_plainly
from svib.models.bank import Bank, Weights
from svib.numerics.devices import timed
from svib.objectives.base import HeadSpec
from svib.training.config import HeadConfig, TrainConfig
from svib.training.draws import batches, initial_weights
from svib.training.loop import BankSizer, TrainingSet, train_grid

# Width, classes, batch size and grid.
SHAPES: dict[str, tuple[int, int, int, Any]] = {
    "train_small": (128, 2, 64, DEFAULT_GRID),
    "train_imdb": (768, 2, 16, PAPER_GRID),
    "train_imagenet": (2048, 1000, 32, PAPER_GRID),
}
PLAIN, FUSED = "plain loop", "plain loop, fused Adam"
HELD_OUT, WARM_UP_STEPS, FLOOR_STEPS = 256, 8, 10
# Adam turns the rounding of a gradient near zero into a whole step, so weights drift apart.
MOST_DRIFT = {"float32": 0.02, "tf32": 0.1, "bfloat16": 0.1}


class TrainingCase(Case):
    peers = (PLAIN, FUSED)

    def __init__(self, name: str, size: Size, settings: Settings) -> None:
        super().__init__(name, size, settings)
        self.width, self.classes, batch, _ = SHAPES[name]
        self.config = TrainConfig(epochs=1, batch_size=batch)
        self.work = f"{size.length} steps of {batch}, width {self.width}, {self.classes} classes"

    @cached_property
    def heads(self) -> list[HeadSpec]:
        """Made in each side's process. A part of the grid has one seed, as one bank of it has."""
        return spread(SHAPES[self.name][3], self.size.heads, 5 if self.size.heads >= 50 else 1)

    def ours(self) -> Side:
        config = self.config.model_copy(update={"precision": self.settings.precision})

        def lap(round: int) -> Lap:
            features, labels, held_out = (part.to(self.device) for part in self._data(round))
            data, compared = TrainingSet(features, labels, self.classes), self._compared(round)
            heads = [compared] if round == WARM_UP else self.heads

            def run() -> NDArray[Any]:
                trained = train_grid(heads, data, HeadConfig(), config)
                (weights,) = (weights for head, weights in trained if head == compared)
                assert weights
                return Bank.stack([weights])(held_out)[0].cpu().numpy()  # type: ignore[no-any-return]

            return Lap(run, floor=self._adam_alone)

        return lap

    def peer(self, name: str) -> Side:
        def lap(round: int) -> Lap:
            (features, labels, held_out), head = self._data(round), self._compared(round)
            # It gets our order and our noise, ready made, so that the results can be compared.
            shape = len(labels), self.config.batch_size, self.width
            draws = list(batches([head.seed], 0, *shape, self.device))
            order = [rows[0].tolist() for rows, _ in draws]
            loader = DataLoader(TensorDataset(features, labels), batch_sampler=order)

            def batches_of(epoch: int) -> Iterator[tuple[Tensor, Tensor, Tensor]]:
                for (x, y), (_, noise) in zip(loader, draws, strict=True):
                    yield x.to(self.device), y.to(self.device), noise[0]

            def run() -> Any:
                model = PlainHead(self._initial(head)).to(self.device)
                train_plainly(model, head, self.config, batches_of, fused=name == FUSED or None)
                return model(held_out.to(self.device)).detach().cpu().numpy()

            return Lap(run, scale=len(self.heads))

        return lap

    def compare(self, ours: list[NDArray[Any]], theirs: list[NDArray[Any]]) -> Agreement:
        """As a share of what training changed, so that no training at all cannot pass."""
        drifts = []
        for round, (mine, other) in enumerate(zip(ours, theirs, strict=True)):
            start = PlainHead(self._initial(self._compared(round)))(self._data(round)[2]).detach()
            drifts.append(float((mine - other).std() / (other - start.numpy()).std()))
        holds = all(drift <= MOST_DRIFT[self.settings.precision] for drift in drifts)
        return Agreement(
            holds, f"logits differ by at most {max(drifts):.1e} of what training changed"
        )

    def _compared(self, round: int) -> HeadSpec:
        return self.heads[self.peer_heads(round)[0]]

    def _initial(self, head: HeadSpec) -> Weights:
        return initial_weights(HeadConfig(), self.width, self.classes, head.seed)

    def _data(self, round: int) -> tuple[Tensor, Tensor, Tensor]:
        """Features around a centre for each class, their labels, and features to compare on."""
        rows = (WARM_UP_STEPS if round == WARM_UP else self.size.length) * self.config.batch_size
        generator = torch.Generator().manual_seed(round + 1)
        labels = torch.randint(self.classes, (rows + HELD_OUT,), generator=generator)
        features = torch.randn(self.classes, self.width, generator=generator)[labels].div_(8)
        features += torch.randn(features.shape, generator=generator)
        return features[:rows], labels[:rows], features[rows:]

    def _adam_alone(self) -> float:
        """Fused Adam on as many weights, which only moves them and their moments through memory."""
        sizes = {name: value.numel() for name, value in self._initial(self.heads[0]).items()}
        means = sizes.pop("class_means")
        a_head = sum(sizes.values())
        total = sum(a_head + means * (head.marginal == "class") for head in self.heads)
        count = min(total, a_head * BankSizer(a_head, self.device).capacity, 2**28)
        weights = torch.zeros(count, device=self.device, requires_grad=True)
        weights.grad = torch.ones_like(weights)
        step = partial(timed, torch.optim.Adam([weights], fused=True).step, self.device)
        return min(step()[0] for _ in range(FLOOR_STEPS)) * self.size.length * total / count
