"""One head written the usual way: the oracle of the bank's tests, and its peer in benchmarks."""

import math
from collections.abc import Callable, Iterable

import torch
from torch import Tensor, nn
from torch.distributions import Categorical, Normal, kl_divergence
from torch.nn import functional as F

from svib.models.bank import Weights
from svib.objectives.base import HeadSpec
from svib.training.config import TrainConfig


class PlainHead(nn.Module):
    def __init__(self, weights: Weights) -> None:
        super().__init__()
        self.layers = nn.ModuleDict()
        for name in [key.removesuffix("_bias") for key in weights if key.endswith("_bias")]:
            weight = weights[f"{name}_weight"]
            self.layers[name] = layer = nn.Linear(len(weight), weight.shape[1], device="meta")
            layer.weight = nn.Parameter(weight.T.contiguous().clone())
            layer.bias = nn.Parameter(weights[f"{name}_bias"].clone())
        if "class_means" in weights:
            self.class_means = nn.Parameter(weights["class_means"].clone())

    def encode(self, x: Tensor) -> tuple[Tensor, Tensor]:
        for name in sorted(name for name in self.layers if name.startswith("hidden")):
            x = self.layers[name](x).relu()
        mean = self.layers["mean"](x)
        if "scale" in self.layers:
            return mean, F.softplus(self.layers["scale"](x)) + 1e-8
        return mean, torch.ones_like(mean)

    def forward(self, x: Tensor) -> Tensor:
        logits: Tensor = self.layers["classifier"](self.encode(x)[0])
        return logits


def plain_loss(
    model: PlainHead,
    head: HeadSpec,
    x: Tensor,
    y: Tensor,
    noise: Tensor,
    epoch: int,
    config: TrainConfig,
) -> Tensor:
    mean, scale = model.encode(x)
    bottleneck = head.objective in ("vib", "svib", "vceb", "svceb")
    z = mean + scale * noise if bottleneck else mean
    logits = model.layers["classifier"](z)
    total = F.cross_entropy(logits, y, label_smoothing=head.knobs.get("smoothing", 0.0))
    encoder = Normal(mean, scale, validate_args=False)
    if "beta" in head.knobs:
        marginal = Normal(torch.zeros_like(mean), torch.ones_like(mean), validate_args=False)
        total = total + head.knobs["beta"] * kl_divergence(encoder, marginal).sum(1).mean()
    if "rho" in head.knobs:
        marginal = Normal(model.class_means[y], torch.ones_like(mean), validate_args=False)
        if config.vceb_rate == "sampled":
            rate = encoder.log_prob(z) - marginal.log_prob(z)
        else:
            rate = kl_divergence(encoder, marginal)
        start, end, ramp = math.exp(-100), math.exp(-head.knobs["rho"]), config.epochs // 3.5
        weight = start + (end - start) * epoch / ramp if epoch < ramp else end
        total = total + weight * rate.sum(1).mean()
    if "lambda" in head.knobs:
        entropy = Categorical(logits=logits, validate_args=False).entropy()
        total = total - head.knobs["lambda"] * entropy.mean()
    return total


def train_plainly(
    model: PlainHead,
    head: HeadSpec,
    config: TrainConfig,
    batches_of: Callable[[int], Iterable[tuple[Tensor, Tensor, Tensor]]],
    fused: bool | None = None,
) -> PlainHead:
    """`batches_of(epoch)` gives features, labels and noise."""
    optimiser = torch.optim.Adam(model.parameters(), config.lr, config.adam_betas, fused=fused)
    schedule = torch.optim.lr_scheduler.StepLR(optimiser, config.lr_decay_every, config.lr_decay)
    for epoch in range(config.epochs):
        for x, y, noise in batches_of(epoch):
            optimiser.zero_grad()
            plain_loss(model, head, x, y, noise, epoch, config).backward()
            optimiser.step()
        schedule.step()
    return model
