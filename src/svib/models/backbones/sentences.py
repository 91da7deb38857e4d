"""A sentence-transformers model's own way from token states to an embedding."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from transformers.utils.hub import cached_file

from svib.models.backbones.config import BackboneConfig
from svib.numerics.invariance import padded, squared_length

MODULES, POOLING = "modules.json", "1_Pooling"
# For a copy of a model that lacks the list.
USUAL = [
    {"type": f"sentence_transformers.{kind}", "path": path}
    for kind, path in (("Transformer", ""), ("Pooling", POOLING))
]
ACTIVATIONS = {"Identity": nn.Identity, "Tanh": nn.Tanh, "ReLU": nn.ReLU, "GELU": nn.GELU}
CURE = "set backbone.pooling to mean or first to use its tokens anyway"


def mean_of(states: Tensor, weights: Tensor) -> Tensor:
    return (states * weights[..., None]).sum(1) / weights.sum(1, keepdim=True).clamp(min=1)


# From states [texts, tokens, width] and the mask of the tokens, which are padded on the right.
MODES: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "cls": lambda states, mask: states[:, 0],
    "max": lambda states, mask: states.masked_fill(~mask[..., None], -torch.inf).amax(1),
    "mean": mean_of,
    "mean_sqrt_len_tokens": lambda s, mask: mean_of(s, mask) * mask.sum(1, keepdim=True).sqrt(),
    "weightedmean": lambda states, mask: mean_of(states, mask * mask.cumsum(1)),
    "lasttoken": lambda states, mask: states[torch.arange(len(mask)), mask.sum(1) - 1],
}
# Before version 6 each mode had a switch, and they were joined in this order.
SWITCHES = {
    f"pooling_mode_{switch}": mode
    for switch, mode in zip(
        (
            "cls_token",
            "max_tokens",
            "mean_tokens",
            "mean_sqrt_len_tokens",
            "weightedmean_tokens",
            "lasttoken",
        ),
        MODES,
        strict=True,
    )
}


class Unit(nn.Module):
    def forward(self, rows: Tensor) -> Tensor:
        return rows / squared_length(rows).sqrt().clamp(min=1e-12)[:, None]


class SentencePooling(nn.Module):
    """`most_tokens` and `lowers` say how the model wants its texts."""

    def __init__(self, config: BackboneConfig, width: int) -> None:
        super().__init__()
        modules = _settings(config, MODULES) or USUAL
        kinds = [module["type"].rpartition(".")[2] for module in modules]
        is_stock = all(module["type"].startswith("sentence_transformers.") for module in modules)
        if not is_stock or kinds[:2] != ["Transformer", "Pooling"] or modules[0]["path"]:
            raise ValueError(f"its modules are {', '.join(kinds)}; {CURE}")
        whole = _settings(config, "config_sentence_transformers.json")
        if whole.get("prompts", {}).get(whole.get("default_prompt_name")):
            raise ValueError(f"it puts a prompt before each text; {CURE}")
        reading = _settings(config, "sentence_bert_config.json")
        self.most_tokens: int | None = reading.get("max_seq_length")
        self.lowers = bool(reading.get("do_lower_case"))
        self.modes = _modes(_settings(config, f"{modules[1]['path']}/config.json"))
        self.width, self.after = width * len(self.modes), nn.Sequential()
        for kind, module in zip(kinds[2:], modules[2:], strict=True):
            self.after.append(self._module(config, kind, module["path"]))

    def forward(self, states: Tensor, mask: Tensor) -> Tensor:
        pooled = torch.cat([MODES[mode](states, mask) for mode in self.modes], 1)
        embedding: Tensor = self.after(padded(pooled))
        return embedding[: len(pooled)]

    def _module(self, config: BackboneConfig, kind: str, folder: str) -> nn.Module:
        dense = _settings(config, f"{folder}/config.json") if kind == "Dense" else {}
        activation = dense.get("activation_function", "Tanh").rpartition(".")[2]
        is_usual = not dense.get("use_residual") and dense.get("module_input_name") in (
            None,
            "sentence_embedding",
        )
        if kind == "Normalize":
            return Unit()
        if kind == "Dropout":
            return nn.Identity()
        weights = _file(config, f"{folder}/model.safetensors") if kind == "Dense" else None
        if not (weights and is_usual and activation in ACTIVATIONS):
            raise ValueError(f"its module {folder} is not a plain Dense in safetensors; {CURE}")
        linear = nn.Linear(self.width, dense["out_features"], dense.get("bias", True))
        linear.load_state_dict(
            {k.removeprefix("linear."): v for k, v in load_file(weights).items()}
        )
        self.width = linear.out_features
        return nn.Sequential(linear, ACTIVATIONS[activation]())


def with_pooling(config: BackboneConfig) -> BackboneConfig:
    """With what `auto` means for this model."""
    if config.pooling != "auto":
        return config
    is_listed = _file(config, MODULES) or _file(config, f"{POOLING}/config.json")
    return config.model_copy(update={"pooling": "sentence" if is_listed else "first"})


def _modes(settings: dict[str, Any]) -> list[str]:
    switched = [mode for switch, mode in SWITCHES.items() if settings.get(switch)]
    named = settings.get("pooling_mode") or switched or "mean"
    modes = [named] if isinstance(named, str) else list(named)
    if not settings or not set(modes) <= MODES.keys():
        raise ValueError(
            f"it pools by {', '.join(modes) if settings else 'no stated rule'}; {CURE}"
        )
    return modes


def _file(config: BackboneConfig, name: str) -> Any:
    return cached_file(
        config.model,
        name,
        revision=config.revision,
        _raise_exceptions_for_missing_entries=False,
        _raise_exceptions_for_connection_errors=False,
    )


def _settings(config: BackboneConfig, name: str) -> Any:
    return json.loads(Path(file).read_bytes()) if (file := _file(config, name)) else {}
