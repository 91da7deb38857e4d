"""Heads of one shape, stacked so that one product serves them all."""

import math
from collections.abc import Mapping, Sequence

import torch
from torch import Tensor, nn

from svib.models.products import Update, affine
from svib.numerics.invariance import padded, softplus

Weights = dict[str, Tensor]
"""One head: `<layer>_weight` [in, out] and `<layer>_bias` [out] for the layers `hidden0`, ...,
`mean`, `scale` (learned variance only) and `classifier`, and for a class marginal `class_means`
[classes, latent]. A head that predicts by sampling has the scalar `samples`. A backbone's own
classifier lacks the layer `mean`. A trained head's `curve` [epochs, terms] is of its loss."""

MIN_SCALE = 1e-8  # Keeps log(scale) finite where softplus underflows.


def positive_scale(raw: Tensor) -> Tensor:
    return softplus(raw) + MIN_SCALE


class Bank(nn.Module):
    def __init__(self, stacked: Mapping[str, Tensor]) -> None:
        super().__init__()
        self.weights = nn.ParameterDict(
            {name: nn.Parameter(value, requires_grad=False) for name, value in stacked.items()}
        )
        self.samples = int(stacked["samples"][0]) if "samples" in stacked else 0
        self.depth = sum(name.startswith("hidden") for name in stacked) // 2
        self.updates: dict[str, Update] = {}  # The optimiser's, while the bank trains.

    @classmethod
    def stack(cls, heads: Sequence[Weights]) -> "Bank":
        """Stack the tensors that all of `heads` have."""
        shared = [name for name in heads[0] if all(name in head for head in heads)]
        return cls({name: torch.stack([head[name] for head in heads]) for name in shared})

    def __len__(self) -> int:
        return len(self.weights["classifier_bias"])

    def head(self, index: int) -> Weights:
        return {name: value.detach()[index] for name, value in self.weights.items()}

    def single(self, index: int) -> "Bank":
        """A bank of one head, which shares this bank's memory."""
        return Bank({name: value[None] for name, value in self.head(index).items()})

    def encode(self, features: Tensor) -> tuple[Tensor, Tensor | None]:
        """[heads, batch, width] to the latent's mean and scale; None stands for unit scale."""
        hidden = self._hidden(features)
        if "scale_weight" not in self.weights:
            return self._affine("mean", hidden), None
        return self._affine("mean", hidden), positive_scale(self._affine("scale", hidden))

    def classify(self, latent: Tensor) -> Tensor:
        return self._affine("classifier", latent)

    def centres(self, one_hot: Tensor) -> Tensor | None:
        """The means of the class marginal; None stands for the standard one."""
        if "class_means" not in self.weights:
            return None
        # A product, because the gradient of indexing is summed in a varying order on CUDA.
        return affine(one_hot, self.weights["class_means"], None, self.updates.get("class_means"))

    def forward(self, features: Tensor) -> Tensor:
        """Predict from the mean: [batch, width] to logits [heads, batch, classes]."""
        return self.classify(self.latent(padded(features)))[:, : len(features)]

    def latent(self, features: Tensor) -> Tensor:
        """[batch, width] to what the classifier reads without noise, [heads, batch, latent]."""
        hidden = self._hidden(features.expand(len(self), -1, -1))
        return self._affine("mean", hidden) if "mean_weight" in self.weights else hidden

    def sample(self, features: Tensor, noise: Tensor) -> Tensor:
        """Predict by the average over samples. `noise` is [batch or 1, draws, samples, latent],
        and the result is log-probabilities [draws, heads, batch, classes]."""
        mean, scale = self.encode(padded(features).expand(len(self), -1, -1))
        real = (slice(None), slice(len(features)), None, None)
        latent = mean[real] + (noise if scale is None else noise * scale[real])
        rows = latent.flatten(1, 3)
        logits = self.classify(padded(rows, dim=1))[:, : rows.shape[1]]
        log_p = logits.log_softmax(-1).unflatten(1, latent.shape[1:4])
        return torch.logsumexp(log_p, 3).permute(2, 0, 1, 3) - math.log(self.samples)

    def _hidden(self, values: Tensor) -> Tensor:
        for layer in range(self.depth):
            values = self._affine(f"hidden{layer}", values).relu_()
        return values

    def _affine(self, layer: str, values: Tensor) -> Tensor:
        name = f"{layer}_weight"
        bias = self.weights[f"{layer}_bias"]
        return affine(values, self.weights[name], bias, self.updates.get(name))
