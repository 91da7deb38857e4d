"""The backbones as their libraries load and call them, for the peers."""

from typing import Any, cast

import torch
from torch import Tensor

from svib.models.backbones.base import Backbone
from svib.models.backbones.config import BackboneConfig
from svib.models.backbones.image import ImageBackbone
from svib.models.backbones.loading import open_pretrained
from svib.models.backbones.text import TextBackbone


class StockImages(ImageBackbone):
    def forward(self, pixels: Tensor) -> Tensor:
        features: Tensor = self.model((pixels.to(self.mean) - self.mean) / self.std)
        return features


class StockTexts(TextBackbone):
    def padded_batch(self, texts: list[str]) -> Any:
        """With dynamic padding."""
        options = {"truncation": True, "max_length": self.tokenize.max_tokens}
        return self.tokenize.inner(texts, padding=True, return_tensors="pt", **options)

    def of_batch(self, batch: Any) -> Tensor:
        return self._features(*(batch[k].to(self.device) for k in ("input_ids", "attention_mask")))

    def _features(self, ids: Tensor, mask: Tensor, seen: object = None, *types: Tensor) -> Tensor:
        output = self.model(input_ids=ids, attention_mask=mask.long())
        pooled = getattr(output, "pooler_output", None)
        return cast(Tensor, output.last_hidden_state[:, 0] if pooled is None else pooled)


def open_stock(inputs: str, config: BackboneConfig, device: torch.device) -> Backbone:
    ours: Any = open_pretrained(inputs, config)
    stock: Backbone
    if inputs == "text":
        stock = StockTexts(ours.model, ours.tokenize.inner, config.max_tokens)
    else:
        stock = StockImages(ours.model, config.size)
        stock.to(memory_format=torch.contiguous_format)
    return stock.to(device).requires_grad_(False).eval()
