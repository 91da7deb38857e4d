"""BERT's forward pass, computing only the `[CLS]` row of the last layer."""

from typing import Any

from torch import Tensor
from torch.nn import functional as F


def is_plain_bert(config: Any) -> bool:
    positions = getattr(config, "position_embedding_type", "absolute")
    return config.model_type == "bert" and positions == "absolute" and not config.is_decoder


def first_token_state(model: Any, ids: Tensor, mask: Tensor) -> Tensor:
    """[batch, 1, width], from `ids` and a boolean `mask`, both [batch, tokens]."""
    states = model.embeddings(input_ids=ids)
    *body, last = model.encoder.layer
    for layer in body:
        states = _apply(layer, states, states, mask)
    return _apply(last, states[:, :1], states, mask)


def _apply(layer: Any, rows: Tensor, states: Tensor, mask: Tensor) -> Tensor:
    """The layer's output at `rows`, which attend to all of `states`."""
    attention = layer.attention.self
    query, key, value = (
        projected.unflatten(-1, (attention.num_attention_heads, -1)).transpose(1, 2)
        for projected in (attention.query(rows), attention.key(states), attention.value(states))
    )
    dropout = attention.dropout.p if layer.training else 0.0
    context = F.scaled_dot_product_attention(query, key, value, mask[:, None, None], dropout)
    attended = layer.attention.output(context.transpose(1, 2).flatten(2), rows)
    output: Tensor = layer.output(layer.intermediate(attended), attended)
    return output
