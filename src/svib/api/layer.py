"""The bottleneck and its loss, for a training loop of the user's own."""

from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from svib.core.errors import UserError
from svib.models.bank import positive_scale
from svib.objectives.loss import Coefficients, divergence, terms


class Bottleneck(nn.Module):
    """A Gaussian latent of `latent` dimensions, from `features` inputs.

    Its marginal is standard normal, as in VIB and SVIB. With `classes` it has a learned mean for
    each class, as in VCEB.
    """

    def __init__(
        self,
        features: int,
        latent: int,
        *,
        variance: Literal["unit", "learned"] = "unit",
        classes: int | None = None,
    ) -> None:
        super().__init__()
        if variance not in ("unit", "learned"):
            raise UserError(f"variance should be 'unit' or 'learned', not {variance!r}")
        self.mean = nn.Linear(features, latent)
        self.scale = nn.Linear(features, latent) if variance == "learned" else None
        self.class_means = nn.Embedding(classes, latent) if classes else None

    def forward(self, features: Tensor, labels: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """The latent [batch, latent], and the rate [batch] in nats.

        The latent is a sample in training, and the mean in evaluation. With `classes` the rate
        needs `labels`: training stops without them, and evaluation gives NaN.
        """
        mean = self.mean(features)
        scale = None if self.scale is None else positive_scale(self.scale(features))
        if self.class_means is None:
            offset = mean
        elif labels is not None:
            offset = mean - self.class_means(labels)
        elif self.training:
            raise UserError("a Bottleneck with classes needs the labels in training; pass them")
        else:
            offset = torch.full_like(mean, torch.nan)
        rate = divergence(offset, scale)
        if not self.training:
            return mean, rate
        return mean + torch.randn_like(mean) * (1 if scale is None else scale), rate


def bottleneck_loss(
    logits: Tensor, labels: Tensor, rate: Tensor, *, beta: float, lambda_: float = 0.0
) -> Tensor:
    """The batch's mean of `cross_entropy + beta * rate - lambda_ * entropy`.

    It is VIB's loss, and SVIB's with `lambda_`. VCEB's has `beta = exp(-rho)`.
    """
    if not labels.shape == rate.shape == logits.shape[:-1]:
        shapes = ", ".join(str(list(part.shape)) for part in (logits, labels, rate))
        raise UserError(
            f"give logits [batch, classes], labels [batch] and rate [batch], not {shapes}"
        )
    weight = Coefficients(*logits.new_tensor([beta, lambda_, 0, 1]))
    one_hot = F.one_hot(labels.long(), logits.shape[-1]).to(logits.dtype)
    return terms(logits.log_softmax(-1), one_hot, rate, weight).loss.mean()
