"""A Hugging Face encoder as an encoder of raw strings."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from svib.models.backbones import bert
from svib.models.backbones.base import Backbone, Published
from svib.models.backbones.config import BackboneConfig
from svib.models.backbones.encoders import load_encoder, published_classifier, token_limit
from svib.models.backbones.packed import pack
from svib.models.backbones.sentences import SentencePooling, mean_of, with_pooling
from svib.models.backbones.tokens import SEGMENT, Tokenizer, Tokens
from svib.numerics.invariance import padded, whole_blocks
from svib.numerics.precision import lowered

# Tokens times width in one pass. On a CPU the activations should stay in the cache.
CPU_BATCH_VALUES = 2**19
GPU_BATCH_VALUES = 2**24

Trace = dict[int, list[Tensor]]
"""By a layer's place among `default_layers`, each batch's states as [tokens, width]."""


class TextBackbone(Backbone):
    """Features are the pooler's output where there is one, else the first token's last state.
    With `mean`, they are the mean of all tokens' last states. With `sentence`, they are a
    sentence encoder's embedding."""

    def __init__(
        self,
        model: Any,
        tokenizer: Any,
        max_tokens: int | None = None,
        mean: bool = False,
        sentence: SentencePooling | None = None,
    ) -> None:
        super().__init__()
        limit = token_limit(model, tokenizer)
        if max_tokens is not None and max_tokens > limit:
            raise ValueError(f"max_tokens is {max_tokens}, and this model reads at most {limit}")
        self.model, self._limit, self._mean = model, limit, mean
        usual = min(limit, (sentence and sentence.most_tokens) or limit)
        self.tokenize = Tokenizer(
            tokenizer, max_tokens or usual, bool(sentence and sentence.lowers)
        )
        self.sentence = sentence
        self.width = sentence.width if sentence else model.config.hidden_size
        self._source: BackboneConfig | None = None

    @classmethod
    def pretrained(cls, config: BackboneConfig) -> Self:
        model, tokenizer = load_encoder(config := with_pooling(config))
        is_sentence, width = config.pooling == "sentence", model.config.hidden_size
        sentence = SentencePooling(config, width) if is_sentence else None
        backbone = cls(model, tokenizer, config.max_tokens, config.pooling != "first", sentence)
        backbone._source = config
        return backbone

    def published(self, classes: Sequence[str]) -> Published | None:
        if not self._source:
            return None
        return published_classifier(self._source, self.model.config, self.tokenize, classes)

    @property
    def batch_size(self) -> int:
        return 1024  # `encode` cuts it further, by length.

    def freeze(self, portable: bool = False) -> Self:
        if not portable:
            pack(self.model)
        return super().freeze()

    def forward(self, texts: Sequence[str]) -> Tensor:
        if isinstance(texts, str):
            raise TypeError("expected a list of strings; wrap a single text in a list")
        return self.encode(self.tokenize(texts))

    def default_layers(self) -> list[str]:
        blocks = (f"layer{number + 1}" for number in range(self.model.config.num_hidden_layers))
        pools = getattr(self.model, "pooler", None) is not None
        return ["embeddings", *blocks, *["pooler"] * pools]

    def traced(self, inputs: Sequence[str], layers: Sequence[str]) -> tuple[Tensor, list[Tensor]]:
        """Without padding. Of the last layer only what reaches the features counts."""
        known = self.default_layers()
        trace: Trace = {known.index(name): [] for name in layers}
        features = self.encode(self.tokenize(inputs), trace)
        return features, [torch.cat(parts) for parts in trace.values()]

    def encode(self, sequences: Sequence[Tokens], trace: Trace | None = None) -> Tensor:
        """Features of token sequences, computed in batches of similar length."""
        values = CPU_BATCH_VALUES if self.device.type == "cpu" else GPU_BATCH_VALUES
        lengths = np.array([len(tokens) for tokens in sequences], int)
        # Padding changes the rounding, so on a CPU a sequence's own length decides how much.
        exact = self.device.type == "cpu" and not self.training and trace is None
        if exact:
            lengths = np.array([min(whole_blocks(n), self._limit) for n in lengths], int)
        order = np.argsort(-lengths, kind="stable")
        parts = [next(self.parameters()).new_empty(0, self.width)]
        start = 0
        while start < len(order):
            length = lengths[order[start]]
            rows = order[start : start + max(1, values // (self.width * length))]
            rows = rows[lengths[rows] == length] if exact else rows
            parts.append(self._encode_batch([sequences[row] for row in rows], length, trace))
            start += len(rows)
        return torch.cat(parts)[torch.from_numpy(np.argsort(order))]

    def _encode_batch(self, sequences: list[Tokens], length: int, trace: Trace | None) -> Tensor:
        real = np.arange(length) < np.array([[len(tokens)] for tokens in sequences])
        filled = np.full(real.shape, self.tokenize.inner.pad_token_id or 0)
        filled[real] = np.concatenate(sequences)
        kinds, filled = np.divmod(filled, SEGMENT)
        has_types = kinds.any() and getattr(self.model.config, "type_vocab_size", 2) > 1
        ids, mask, *types = (
            torch.from_numpy(array).to(self.device, non_blocking=True)
            for array in (filled, real, *[kinds] * bool(has_types))
        )
        if trace is None:
            return lowered(self._features, ids, mask, None, *types)
        seen: list[Tensor] = []
        seen.append(features := lowered(self._features, ids, mask, seen, *types))
        # Found on the host, so that a GPU is not waited for.
        tokens = torch.from_numpy(np.flatnonzero(real)).to(self.device, non_blocking=True)
        for layer, parts in trace.items():
            states = seen[layer].to(features.dtype)
            parts.append(
                states.flatten(0, 1).index_select(0, tokens) if states.ndim == 3 else states
            )
        return features

    def _features(
        self, ids: Tensor, mask: Tensor, seen: list[Tensor] | None, *types: Tensor
    ) -> Tensor:
        """`seen` gets what enters each layer, and then the last one's summary. `types` has
        the tokens' types, for pairs."""
        given = dict(zip(("input_ids", "token_type_ids"), (ids, *types), strict=False))
        if not self._mean and (stack := bert.layers(self.model)):
            first = bert.first_token_state(self.model.embeddings(**given), stack, mask, seen)
        else:
            output = self.model(
                **given, attention_mask=mask.long(), output_hidden_states=seen is not None
            )
            states = output.last_hidden_state
            pool = self.sentence or mean_of
            first = pool(states, mask) if self._mean else states[:, 0]
            if seen is not None:
                seen += output.hidden_states[:-1]
        if seen is not None:
            seen.append(first)
        pooler = getattr(self.model, "pooler", None)
        if pooler is None:
            return first
        if isinstance(pooler, torch.nn.Linear):  # ALBERT keeps the activation apart.
            return torch.tanh(pooler(padded(first)))[: len(first)]
        pooled: Tensor = pooler(padded(first)[:, None])
        return pooled[: len(first)]
