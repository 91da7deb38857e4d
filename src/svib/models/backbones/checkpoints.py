"""Loading a transformers model, without its own code and without pickles."""

from typing import Any

import torch
from transformers.utils import logging

from svib.models.backbones.config import BackboneConfig


def load_checkpoint(kind: Any, config: BackboneConfig) -> Any:
    """The model, and the keys that were missing or left over."""
    level = logging.get_verbosity()
    logging.set_verbosity_error()  # It would list unused and missing weights, which we judge.
    hook = logging.set_tqdm_hook(lambda bar, given, named: bar(*given, **named | {"delay": 1}))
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
        logging.set_tqdm_hook(hook)
