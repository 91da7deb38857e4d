"""Loading a Hugging Face text model, and what its checkpoint says about it."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from transformers import AutoModel, AutoModelForSequenceClassification, AutoTokenizer
from transformers.utils import logging

from svib.config.backbone import BackboneConfig
from svib.heads.stored import linear_head

# For a model whose positions are relative, and so have no end.
RELATIVE_TOKENS = 512
# Those whose classifier is ReLU layers on our features.
CLASSIFIERS = {"BertForSequenceClassification", "DistilBertForSequenceClassification"}


def load_encoder(config: BackboneConfig) -> tuple[Any, Any]:
    """The model and its tokenizer."""
    model, loading = _load(AutoModel, config)
    if model.config.is_encoder_decoder and config.pooling == "mean":
        model = model.get_encoder()
    # What is missing would be random, and different at each load.
    missing = sorted(key for key in loading["missing_keys"] if not key.startswith("decoder."))
    if vital := [key for key in missing if not key.startswith("pooler.")]:
        raise ValueError(f"its weights lack {vital[0]}")
    if any("distance_embedding" in key for key in loading["unexpected_keys"]):
        raise ValueError("it was trained with relative positions, which transformers would ignore")
    if (missing or config.pooling == "mean") and hasattr(model, "pooler"):
        model.pooler = None
    options: Any = {"revision": config.revision, "trust_remote_code": False}
    return model, AutoTokenizer.from_pretrained(config.model, **options)


def published_head(
    config: BackboneConfig, settings: Any, classes: Sequence[str]
) -> dict[str, Tensor] | None:
    """`settings` are the model's own."""
    if config.pooling == "mean" or not CLASSIFIERS & set(settings.architectures or ()):
        return None
    names = [settings.id2label[label].lower() for label in range(settings.num_labels)]
    unnamed = [f"label_{label}" for label in range(len(classes))]
    wanted = unnamed if names == unnamed else [name.lower() for name in classes]
    if sorted(names) != sorted(wanted):
        return None
    model, _ = _load(AutoModelForSequenceClassification, config)
    order = [names.index(name) for name in wanted]
    head = {name: value[..., order] for name, value in linear_head(model.classifier).items()}
    hidden = getattr(model, "pre_classifier", None)
    return head | (linear_head(hidden, "hidden0") if hidden else {})


def token_limit(model: Any, tokenizer: Any) -> int:
    positions = getattr(model.config, "max_position_embeddings", 0)
    table = getattr(getattr(model, "embeddings", None), "position_embeddings", None)
    if (padding := getattr(table, "padding_idx", None)) is not None:
        positions -= padding + 1  # RoBERTa counts from there.
    return int(min(positions if positions > 0 else RELATIVE_TOKENS, tokenizer.model_max_length))


def _load(kind: Any, config: BackboneConfig) -> Any:
    level = logging.get_verbosity()
    logging.set_verbosity_error()  # It would list unused and missing weights, which we judge.
    try:
        return kind.from_pretrained(
            config.model,
            revision=config.revision,
            trust_remote_code=False,
            use_safetensors=None if config.allow_bin else True,
            weights_only=True,
            output_loading_info=True,
            dtype=torch.float32,
        )
    finally:
        logging.set_verbosity(level)
