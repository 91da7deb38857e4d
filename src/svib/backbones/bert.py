"""BERT's forward pass, computing only the `[CLS]` row of the last layer."""

from typing import Any

from torch import Tensor
from torch.nn import functional as F

from svib.invariance import BLOCK, padded


def is_plain_bert(config: Any) -> bool:
    positions = getattr(config, "position_embedding_type", "absolute")
    return config.model_type == "bert" and positions == "absolute" and not config.is_decoder


def first_token_state(model: Any, ids: Tensor, mask: Tensor) -> Tensor:
    """[batch, width], from `ids` and a boolean `mask`, both [batch, tokens]."""
    states = model.embeddings(input_ids=ids)
    *body, last = model.encoder.layer
    for layer in body:
        context = _attend(layer, layer.attention.self.query(states), states, mask)
        states = _feed_forward(layer, context, states)
    if last.training:
        first = states[:, :1]
        context = _attend(last, last.attention.self.query(first), states, mask)
        return _feed_forward(last, context, first)[:, 0]
    # The same in whole blocks of rows, so that a text's features do not depend on its batch.
    first = padded(states[:, 0])
    query = last.attention.self.query(first)[: len(ids), None].repeat(1, BLOCK, 1)
    context = _attend(last, query, states, mask)[:, 0]
    return _feed_forward(last, padded(context), first)[: len(ids)]


def _attend(layer: Any, queries: Tensor, states: Tensor, mask: Tensor) -> Tensor:
    attention = layer.attention.self
    query, key, value = (
        projected.unflatten(-1, (attention.num_attention_heads, -1)).transpose(1, 2)
        for projected in (queries, attention.key(states), attention.value(states))
    )
    dropout = attention.dropout.p if layer.training else 0.0
    context = F.scaled_dot_product_attention(query, key, value, mask[:, None, None], dropout)
    return context.transpose(1, 2).flatten(2)


def _feed_forward(layer: Any, context: Tensor, rows: Tensor) -> Tensor:
    attended = layer.attention.output(context, rows)
    output: Tensor = layer.output(layer.intermediate(attended), attended)
    return output
