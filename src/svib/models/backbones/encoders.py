"""Loading a Hugging Face text model, and what its checkpoint says about it."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from transformers import AutoModel, AutoModelForSequenceClassification, AutoTokenizer

from svib.data.pairs import sides
from svib.models.backbones.base import Published
from svib.models.backbones.checkpoints import load_checkpoint
from svib.models.backbones.config import BackboneConfig
from svib.models.backbones.published import by_name
from svib.models.backbones.tokens import Tokenizer
from svib.models.stored import linear_head

# For a model whose positions are relative, and so have no end.
RELATIVE_TOKENS = 512
# Those whose classifier is ReLU layers on our features.
CLASSIFIERS = {"BertForSequenceClassification", "DistilBertForSequenceClassification"}


def load_encoder(config: BackboneConfig) -> tuple[Any, Any]:
    """The model and its tokenizer."""
    model, loading = load_checkpoint(AutoModel, config)
    if model.main_input_name != "input_ids":
        raise ValueError("it reads no texts")
    if model.config.is_encoder_decoder and config.pooling != "first":
        model = model.get_encoder()
    # What is missing would be random, and different at each load.
    missing = sorted(key for key in loading["missing_keys"] if not key.startswith("decoder."))
    if vital := [key for key in missing if not key.startswith("pooler.")]:
        raise ValueError(f"its weights lack {vital[0]}")
    if any("distance_embedding" in key for key in loading["unexpected_keys"]):
        raise ValueError("it was trained with relative positions, which transformers would ignore")
    if (missing or config.pooling != "first") and hasattr(model, "pooler"):
        model.pooler = None
    options: Any = {"revision": config.revision, "trust_remote_code": False}
    return model, AutoTokenizer.from_pretrained(config.model, **options)


def published_classifier(
    config: BackboneConfig, settings: Any, tokenize: Tokenizer, classes: Sequence[str]
) -> Published | None:
    """`settings` is the model's configuration."""
    if config.pooling != "first" or not CLASSIFIERS & set(settings.architectures or ()):
        return None
    names = [settings.id2label[label] for label in range(settings.num_labels)]
    is_unnamed = by_name(names, [f"label_{label}" for label in range(len(classes))])
    if not (order := by_name(names, classes)) and not is_unnamed:
        return None
    model = load_checkpoint(AutoModelForSequenceClassification, config)[0].eval()
    hidden = getattr(model, "pre_classifier", None)
    head = linear_head(model.classifier) | (linear_head(hidden, "hidden0") if hidden else {})

    def stock(texts: list[str]) -> Tensor:
        options = {"truncation": True, "max_length": tokenize.max_tokens, "return_tensors": "pt"}
        return torch.cat([model(**tokenize.inner(*sides(t), **options)).logits for t in texts])

    return Published(head, stock, order)


def token_limit(model: Any, tokenizer: Any) -> int:
    positions = getattr(model.config, "max_position_embeddings", 0)
    table = getattr(getattr(model, "embeddings", None), "position_embeddings", None)
    if (padding := getattr(table, "padding_idx", None)) is not None:
        positions -= padding + 1  # RoBERTa counts from there.
    return int(min(positions if positions > 0 else RELATIVE_TOKENS, tokenizer.model_max_length))
