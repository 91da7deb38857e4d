"""PGD (Madry et al. 2018) on the margin. A pair that is done makes room for the next one."""

from svib.core.lazy import __lazy_modules__

import math
from collections.abc import Iterator
from typing import Annotated, Any

import torch
from pydantic import Field
from torch import Tensor

from svib.attacks.base import Access, BallAttack, Passes
from svib.attacks.image.ball import Ball, unit
from svib.attacks.image.fgs import clean_gradients, proposal
from svib.attacks.image.losses import margin, rounding_margin
from svib.attacks.image.pairs import Pairs, Queue, picked
from svib.attacks.proposals import Assignment, Proposal
from svib.core.section import Count, Seed
from svib.data.examples import Examples
from svib.models.backbones.packed import row_gradient
from svib.models.classifier import Classifiers
from svib.models.sampling import expected

# A deep network's gradient changes within a step, and averaging it ends at a higher margin.
MOMENTUM = 0.5
KEPT = ("heads", "rows", "largest", "best")


class Pgd(BallAttack):
    steps: Count = 40
    restarts: Annotated[int, Field(ge=0)] = 0
    seed: Seed = 0

    @property
    def access(self) -> Access:
        return "iterative" if self.steps > 1 else "one_step"

    def propose(
        self, classifiers: Classifiers, work: Assignment[Tensor]
    ) -> Iterator[Proposal[Tensor]]:
        ascents = [Ascent(self, variant, classifiers, work) for variant in range(len(self.epsilon))]
        for start in clean_gradients(margin, classifiers, work):
            for ascent in ascents:
                ascent.admit(start)
                yield from ascent.run()
        for ascent in ascents:
            yield from ascent.run(rest=True)

    def passes(self, backbone: Any, sample: Examples) -> Passes:
        return Passes(gradient=self.steps * (self.restarts + 1))


ATTACK = Pgd


class Ascent:
    """One epsilon's search for the iterate with the highest margin: from the first step off the
    clean image, and then from random starts."""

    def __init__(
        self, config: Pgd, variant: int, classifiers: Classifiers, work: Assignment[Tensor]
    ) -> None:
        self._config, self._variant = config, variant
        self._classifiers, self._work = classifiers, work
        self._ball = Ball(config.norm, config.epsilon[variant])
        self._running, self._done = Queue(), Queue()
        # Barely over the boundary is no use against other noise, or against another head.
        self._persists = classifiers.sampled | work.sources
        shares = [(1 + math.cos(math.pi * i / config.steps)) / 2 for i in range(config.steps + 1)]
        self._shares = torch.tensor(shares, dtype=torch.float64)

    def admit(self, start: Pairs) -> None:
        clean, rows = start["clean"], start["rows"]
        self._running.put(
            {name: start[name] for name in ("heads", "rows", "clean", "largest")}
            | {
                "pixels": self._ball.step(clean, start["gradient"], 1.0, clean),
                "velocity": unit(start["gradient"]),
                "best": clean,
                "best_margin": torch.full((len(rows),), -math.inf),
                "step": torch.ones_like(rows),
                "restart": torch.zeros_like(rows),
            }
        )

    def run(self, rest: bool = False) -> Iterator[Proposal[Tensor]]:
        """Step while batches are full, and with `rest` until every pair is done."""
        size = self._classifiers.backbone.batch_size
        for pairs in self._running.batches(size, rest):
            self._step(pairs)
            yield from self._proposals(size)
        yield from self._proposals(size, rest)

    def _proposals(self, size: int, rest: bool = False) -> Iterator[Proposal[Tensor]]:
        for done in self._done.batches(size, rest):
            yield proposal(done, done["best"], self._variant)
            self._work.advance(len(done["rows"]) / len(self._config.epsilon))

    def _step(self, pairs: Pairs) -> None:
        pixels, last = pairs["pixels"].detach(), pairs["step"] == self._config.steps
        with torch.set_grad_enabled(not last.all()):
            features = self._classifiers.backbone(pixels.requires_grad_())
            logits = expected(self._classifiers.logits(features, pairs["heads"]))
            leads = margin(logits, self._work.labels[pairs["rows"]].to(pixels.device)).float()
        lead, enough = torch.stack([leads, rounding_margin(logits).float()]).detach().cpu()
        better = lead > pairs["best_margin"]
        pairs["best"][better] = pixels.detach()[better]
        pairs["best_margin"][better] = lead[better]

        spent = last & (pairs["restart"] == self._config.restarts)
        done = spent | ((lead > enough) & ~self._persists[pairs["heads"]])
        self._done.put(picked({name: pairs[name] for name in KEPT}, done))
        if (going := ~done & ~last).any():
            gradient = row_gradient(leads[going].sum(), pixels, going)[going]
            self._running.put(self._moved(picked(pairs, going), gradient))
        for restart in pairs["restart"][~done & last].unique().tolist():
            again = picked(pairs, ~done & last & (pairs["restart"] == restart))
            self._running.put(self._restarted(again, restart + 1))

    def _moved(self, pairs: Pairs, gradient: Tensor) -> Pairs:
        velocity = MOMENTUM * pairs["velocity"] + unit(gradient)
        pixels = self._ball.step(
            pairs["pixels"], velocity, self._shares[pairs["step"]], pairs["clean"]
        )
        return pairs | {"pixels": pixels, "velocity": velocity, "step": pairs["step"] + 1}

    def _restarted(self, pairs: Pairs, restart: int) -> Pairs:
        """A random start is not yet a step, so it is scored once more."""
        return pairs | {
            "pixels": self._ball.random_start(pairs["clean"], self._config.seed, restart),
            "velocity": torch.zeros_like(pairs["velocity"]),
            "step": torch.zeros_like(pairs["step"]),
            "restart": pairs["restart"] + 1,
        }
