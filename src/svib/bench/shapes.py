"""Models of the real shapes with random weights, for machines without a network."""

import re
import tempfile
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import timm
import torch
from transformers import AutoTokenizer, BertConfig, BertModel

BERTS = {"tiny": (2, 128), "base": (12, 768)}


def random_inception(pixels: torch.Tensor) -> Any:
    """Random weights need statistics of their own, or the features fade to nothing. They are
    those of `pixels`."""
    torch.manual_seed(0)
    model = timm.create_model("inception_v3").train()
    for module in model.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.momentum = 1.0
            # With half of each layer's units off, a random network blows rounding up.
            torch.nn.init.ones_(module.bias)
    with torch.no_grad():
        model(pixels * 2 - 1)
    return model.eval()


def random_bert(name: str, texts: Iterable[str]) -> tuple[Any, Any]:
    """A model and its tokenizer, which knows the common words of `texts` and spells the rest."""
    torch.manual_seed(0)
    layers, width = BERTS[name]
    words = Counter(word for text in texts for word in re.findall(r"\w+|\S", text.lower()))
    letters = [*"abcdefghijklmnopqrstuvwxyz0123456789"]
    special = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
    common = [word for word, _ in words.most_common(30_000)]
    vocabulary = dict.fromkeys([*special, *letters, *(f"##{c}" for c in letters), *common])
    config = BertConfig(
        hidden_size=width,
        num_hidden_layers=layers,
        num_attention_heads=width // 64,
        intermediate_size=4 * width,
    )
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "vocab.txt").write_bytes("\n".join(vocabulary).encode())
        config.save_pretrained(folder)
        tokenizer = AutoTokenizer.from_pretrained(folder)
    return BertModel(config), tokenizer


@torch.no_grad()
def spread_features(backbone: Any, texts: list[str]) -> None:
    """A random BERT gives every text nearly the same features. Standardise them over `texts`."""
    dense, values = backbone.model.pooler.dense, backbone.eval()(texts).atanh()
    dense.weight /= values.std(0)[:, None]
    dense.bias.sub_(values.mean(0)).div_(values.std(0))
