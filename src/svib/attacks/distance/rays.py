"""Pairs of head and image, and the line search that ends on a head's boundary."""

from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

from svib.attacks.image.ball import Ball, by_row
from svib.attacks.image.losses import margin, rounding_margin
from svib.models.classifier import Classifiers
from svib.models.sampling import expected
from svib.numerics.invariance import squared_length
from svib.numerics.precision import computing_in

# A line search ends within this share of the boundary, or after so many passes.
TOLERANCE, MOST_PASSES = 0.002, 14
# The lengths that are tried in turn, until one makes a mistake.
LONGER = (1, 1.01, 1.1, 1.5, 3, 10)


@dataclass(frozen=True)
class Rays:
    """A row for each pair, on the backbone's device but for `heads`. Images may be features.

    `gap` is the label's lead at the clean image. A mistake must lead by `slack`, so that rounding
    in another batch seldom undoes it.
    """

    classifiers: Classifiers
    norm: str
    heads: Tensor
    clean: Tensor
    labels: Tensor
    gap: Tensor
    slack: Tensor

    @classmethod
    def of(
        cls, classifiers: Classifiers, norm: str, heads: Tensor, clean: Tensor, labels: Tensor
    ) -> Self:
        clean, labels = (part.to(classifiers.backbone.device) for part in (clean, labels))
        with torch.no_grad(), computing_in("float32"):
            logits = expected(classifiers.logits(classifiers.backbone(clean), heads))
        gap = -margin(logits, labels)
        slack = rounding_margin(logits).minimum(TOLERANCE * gap.abs())
        return cls(classifiers, norm, heads, clean, labels, gap, slack)

    def logits(self, pixels: Tensor) -> Tensor:
        return expected(self.classifiers.logits(self.classifiers.backbone(pixels), self.heads))

    def size(self, pixels: Tensor) -> Tensor:
        offset = pixels - self.clean
        if self.norm == "linf":
            return offset.abs().flatten(1).amax(1)
        return squared_length(offset).sqrt()

    def ball(self, radius: Tensor) -> Ball:
        return Ball(self.norm, by_row(radius, self.clean))

    def scaled(self, pixels: Tensor, radius: Tensor) -> Tensor:
        """On the ray from the clean image through `pixels`, as far as pixels allow."""
        factor = (radius / self.size(pixels)).nan_to_num(0, 0, 0)
        moved = self.clean + by_row(factor, pixels) * (pixels - self.clean)
        return self.ball(radius).project(moved, self.clean)

    def boundary(self, pixels: Tensor, cap: Tensor) -> Tensor:
        """A mistake on each ray that is just over the boundary, or else the ray's point at `cap`.
        It is in float32, whatever the search was in."""
        start, everywhere = self.size(pixels), torch.ones_like(cap, dtype=torch.bool)
        low, below = torch.zeros_like(cap), -self.gap
        high, above, best = low, below, pixels
        for times in (*LONGER, None):
            if not (open_ := (above <= self.slack) & (high < cap) | everywhere).any():
                break
            low, below = torch.where(open_, high, low), torch.where(open_, above, below)
            farthest = torch.where(cap.isfinite(), cap, high)
            high = torch.where(open_, cap.minimum(times * start) if times else farthest, high)
            # The first point is the search's own, bit for bit.
            point = where(everywhere & (start <= cap), pixels, self.scaled(pixels, high))
            best, above = where(open_, point, best), self._leads(point, open_, above)
            everywhere = torch.zeros_like(everywhere)
        for turn in range(MOST_PASSES):
            open_ = (above > 2 * self.slack + TOLERANCE * self.gap) & (low < (1 - TOLERANCE) * high)
            if not open_.any():
                break
            # Secants are exact on a linear model, and halving is safe on any.
            share = 0.5 if turn % 3 == 2 else (2 * self.slack - below) / (above - below)
            middle = torch.where(open_, low + (high - low) * share, high)
            lead = self._leads(point := self.scaled(pixels, middle), open_, above)
            over, under = open_ & (lead > self.slack), open_ & ~(lead > self.slack)
            best = where(over, point, best)
            high, above = torch.where(over, middle, high), torch.where(over, lead, above)
            low, below = torch.where(under, middle, low), torch.where(under, lead, below)
        return best

    @torch.no_grad()
    def _leads(self, pixels: Tensor, wanted: Tensor, others: Tensor) -> Tensor:
        """The best wrong class's, in the `wanted` rows."""
        rows = wanted.nonzero()[:, 0]
        with computing_in("float32"):
            features = self.classifiers.backbone(pixels[rows])
            logits = expected(self.classifiers.logits(features, self.heads[rows.cpu()]))
        return others.index_put((rows,), margin(logits, self.labels[rows]))


def where(rows: Tensor, chosen: Tensor, other: Tensor) -> Tensor:
    return torch.where(by_row(rows, chosen), chosen, other)
