"""A backbone under a new linear classifier, its optimiser, and their state."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from svib.core.arrays import Arrays, prefixed, section
from svib.models.backbones.base import Backbone, Inputs, load_weights
from svib.models.backbones.config import FinetuneConfig
from svib.training.finetuning.miro import PACE, Miro


class Tuner:
    """Changes `backbone` in place. `sample` is an input or two."""

    def __init__(
        self, backbone: Backbone, classes: int, config: FinetuneConfig, sample: Inputs
    ) -> None:
        self.backbone, self._config = backbone, config
        self.miro: Miro | None = None
        if config.miro and config.miro.weight:
            self.miro = Miro(backbone, config.miro, sample)
        torch.manual_seed(config.seed)  # Dropout draws from the global generator.
        self.classifier = nn.Linear(backbone.width, classes).to(backbone.device)
        self.model = nn.Sequential(backbone, self.classifier).train()
        self._variances = self.miro.raw_variances if self.miro else nn.ParameterList()
        groups = [
            {"params": list(self.model.parameters()), "weight_decay": config.weight_decay},
            {"params": list(self._variances), "weight_decay": 0},
        ]
        self._optimiser = torch.optim.AdamW(groups, config.lr, fused=True)

    def losses(self, inputs: Inputs, labels: Tensor) -> tuple[Tensor, Tensor]:
        """The cross-entropy, and the whole loss."""
        if not self.miro:
            plain = F.cross_entropy(self.model(inputs), labels)
            return plain, plain
        # First, so that its activations are freed before the network's pile up.
        targets = self.miro.targets(inputs)
        features, outputs = self.backbone.traced(inputs, self.miro.layers)
        plain = F.cross_entropy(self.classifier(features), labels)
        return plain, plain + self.miro.weight * self.miro.term(targets, outputs)

    def step(self, inputs: Inputs, labels: Tensor, share: float = 1.0) -> Tensor:
        """At `share` of the learning rate. Gives the cross-entropy before it."""
        for group, pace in zip(self._optimiser.param_groups, (1, PACE), strict=True):
            group["lr"] = self._config.lr * pace * share
        self._optimiser.zero_grad()
        plain, whole = self.losses(inputs, labels)
        whole.backward()
        if self._config.clip:
            nn.utils.clip_grad_norm_(self.model.parameters(), self._config.clip)
        self._optimiser.step()
        return plain.detach()

    def weights(self) -> Arrays:
        return {name: w.cpu().numpy().copy() for name, w in self.model.state_dict().items()}

    def set_weights(self, weights: Arrays) -> None:
        load_weights(self.model, {name: torch.from_numpy(w) for name, w in weights.items()})

    def state(self) -> Arrays:
        """Without the oracle, which is the backbone before `restore`."""
        state = prefixed("variances", self._variances.state_dict())
        for index, moments in self._optimiser.state_dict()["state"].items():
            state |= prefixed(f"adam{index}", moments)
        state[self._random] = self._generator().get_rng_state()
        arrays = {name: value.cpu().numpy() for name, value in state.items()}
        return arrays | prefixed("model", self.weights())

    def restore(self, saved: Arrays) -> None:
        self.set_weights(section("model", saved))
        state = {name: torch.from_numpy(value) for name, value in saved.items()}
        self._variances.load_state_dict(section("variances", state))
        groups = self._optimiser.state_dict()["param_groups"]
        moments = {i: section(f"adam{i}", state) for group in groups for i in group["params"]}
        self._optimiser.load_state_dict(
            {"param_groups": groups, "state": {i: m for i, m in moments.items() if m}}
        )
        # The fused kernel pairs values by their place in memory, and weights may be channels-last.
        for weight, kept in self._optimiser.state.items():
            for name in kept.keys() - {"step"}:
                kept[name] = torch.empty_like(weight).copy_(kept[name])
        # Another kind of device has another generator, and goes on with masks of its own.
        if self._random in state:
            self._generator().set_rng_state(state[self._random])

    @property
    def _random(self) -> str:
        return f"random/{self.backbone.device.type}"

    def _generator(self) -> Any:
        device = self.backbone.device
        return torch if device.type == "cpu" else torch.get_device_module(device)
