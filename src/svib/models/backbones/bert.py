"""The forward pass of BERT and DistilBERT, computing only the `[CLS]` row of the last layer."""

from collections.abc import Callable
from typing import Any, NamedTuple

from torch import Tensor, nn
from torch.nn import functional as F

from svib.models.backbones.packed import PackedLinear
from svib.numerics.invariance import padded

Part = Callable[[Tensor], Tensor]


class Layer(NamedTuple):
    """The parts that both models have under other names."""

    query: nn.Linear
    key: nn.Linear
    value: nn.Linear
    attention_dropout: nn.Dropout
    merge: tuple[Part, Part, Part]
    widen: nn.Linear
    activation: Part
    narrow: tuple[Part, Part, Part]
    heads: int
    is_gelu: bool


def layers(model: Any) -> list[Layer] | None:
    """None for any other model."""
    config = model.config
    if config.model_type == "distilbert":
        return [_of_distilbert(layer, config) for layer in model.transformer.layer]
    if config.model_type == "bert" and not config.is_decoder:
        return [_of_bert(layer, config) for layer in model.encoder.layer]
    return None


def _of_bert(layer: Any, config: Any) -> Layer:
    attention, merge, narrow = layer.attention.self, layer.attention.output, layer.output
    return Layer(
        *(attention.query, attention.key, attention.value, attention.dropout),
        (merge.dense, merge.dropout, merge.LayerNorm),
        layer.intermediate.dense,
        layer.intermediate.intermediate_act_fn,
        (narrow.dense, narrow.dropout, narrow.LayerNorm),
        config.num_attention_heads,
        config.hidden_act == "gelu",
    )


def _of_distilbert(layer: Any, config: Any) -> Layer:
    attention, forward = layer.attention, layer.ffn
    return Layer(
        *(attention.q_lin, attention.k_lin, attention.v_lin, attention.dropout),
        (attention.out_lin, lambda kept: kept, layer.sa_layer_norm),
        forward.lin1,
        forward.activation,
        (forward.lin2, forward.dropout, layer.output_layer_norm),
        config.n_heads,
        config.activation == "gelu",
    )


def first_token_state(
    states: Tensor, stack: list[Layer], mask: Tensor, seen: list[Tensor] | None = None
) -> Tensor:
    """[batch, width], from embeddings [batch, tokens, width] and a boolean mask of the tokens.
    What enters each layer is added to `seen`."""
    last = stack[-1]
    for layer in stack:
        if seen is not None:
            seen.append(states)
        if layer is not last:
            states = _feed_forward(layer, _attend(layer, states, states, mask), states)
    if last.attention_dropout.training:
        first = states[:, :1]
        return _feed_forward(last, _attend(last, first, states, mask), first)[:, 0]
    # In whole blocks of rows, so that a text's features do not depend on its batch.
    first = padded(states[:, 0])
    return _feed_forward(last, _attend_from(last, first, states, mask), first)[: len(states)]


def _attend(layer: Layer, rows: Tensor, states: Tensor, mask: Tensor) -> Tensor:
    query, key, value = (
        projected.unflatten(-1, (layer.heads, -1)).transpose(1, 2)
        for projected in (layer.query(rows), layer.key(states), layer.value(states))
    )
    dropout = layer.attention_dropout.p if layer.attention_dropout.training else 0.0
    context = F.scaled_dot_product_attention(query, key, value, mask[:, None, None], dropout)
    return context.transpose(1, 2).flatten(2)


def _attend_from(layer: Layer, first: Tensor, states: Tensor, mask: Tensor) -> Tensor:
    """Attention from one row of each text, without a key or a value for every token: the query
    goes back through the key's weights, and the value's weights meet the average state. The key's
    bias adds the same to every score."""
    by_head = (layer.heads, -1)
    query = layer.query(first).unflatten(1, by_head).transpose(0, 1)
    probes = (query @ layer.key.weight.unflatten(0, by_head)).transpose(0, 1)[: len(states)]
    # Threads would share the sums of one text alone, so it gets a twin.
    probes, tokens = (
        part[:, None].expand(-1, 1 + (len(states) == 1), -1, -1)
        for part in (padded(probes.contiguous(), dim=1), states)
    )
    averages = F.scaled_dot_product_attention(
        probes, tokens, tokens, mask[:, None, None], scale=query.shape[-1] ** -0.5
    )[:, 0, : layer.heads]
    context: Tensor = padded(averages).transpose(0, 1) @ layer.value.weight.unflatten(0, by_head).mT
    return context.transpose(0, 1).flatten(1).add(layer.value.bias)


def _feed_forward(layer: Layer, context: Tensor, rows: Tensor) -> Tensor:
    attended = _added(layer.merge, context, rows)
    if layer.is_gelu and isinstance(layer.widen, PackedLinear):
        return _added(layer.narrow, layer.widen(attended, gelu=True), attended)
    return _added(layer.narrow, layer.activation(layer.widen(attended)), attended)


def _added(parts: tuple[Part, Part, Part], values: Tensor, rows: Tensor) -> Tensor:
    project, dropout, normalise = parts
    return normalise(dropout(project(values)) + rows)
