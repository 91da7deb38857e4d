"""The backbones and heads to time with. What takes long to make is kept in the scratch folder."""

import re
import tempfile
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any, cast

import timm
import torch
from timm.models import save_for_hf
from transformers import AutoTokenizer, BertConfig, BertModel

from svib.bench.case import Settings
from svib.data.examples import Examples
from svib.models.backbones.base import Backbone, encode, raw_inputs
from svib.models.backbones.config import BackboneConfig, FinetuneConfig
from svib.models.backbones.loading import open_pretrained
from svib.models.backbones.text import TextBackbone
from svib.models.stored import head_bytes, head_file
from svib.objectives.base import HeadSpec
from svib.objectives.grid import GridConfig
from svib.training.config import HeadConfig, TrainConfig
from svib.training.finetuning.loop import finetune
from svib.training.loop import TrainingSet, train_grid

INCEPTION = "timm/inception_v3.tv_in1k"
BERTS = {"tiny": "google/bert_uncased_L-2_H-128_A-2", "base": "google-bert/bert-base-uncased"}
TUNING_RATES = {"tiny": 1e-3, "base": 3e-5}
TUNING_TOKENS = 128
DEFAULT_GRID = {
    "vib": {"beta": [1e-3, 0.01, 0.1]},
    "vceb": {"rho": [1, 3, 5]},
    "svib": {"beta": [1e-3, 0.01, 0.1], "lambda": [1]},
}
PAPER_GRID = {
    "vib": {"beta": [1e-4, 5e-4, 1e-3, 5e-3, 0.01, 0.05, 0.1, 0.5]},
    "vceb": {"rho": [1, 2, 3, 4, 5, 6, 7]},
    "svib": {"beta": [1e-4, 1e-3, 0.01, 0.1], "lambda": [1, 2, 3]},
}
HEAD_STEPS = 200
BERT_SHAPES = {"tiny": (2, 128), "base": (12, 768)}


def spread(grid: dict[str, Any], count: int, seeds: int = 5) -> list[HeadSpec]:
    """`count` heads from all over the grid. With five seeds, ten have every seed and setting."""
    heads = GridConfig.model_validate({"seeds": list(range(seeds)), **grid}).heads()
    stride = len(heads) // count
    return [heads[len(heads) * i // count + i % stride] for i in range(count)]


def image_size(settings: Settings) -> int:
    """The one that the model was trained at."""
    if settings.image_model is None:
        return 299
    return cast(int, open_pretrained("image", BackboneConfig(model=settings.image_model)).size)


def image_model(settings: Settings, sample: Examples) -> str:
    """A name or a folder. Random weights take their statistics from `sample`."""
    if not settings.random_weights:
        return settings.image_model or INCEPTION
    if not (folder := settings.scratch / f"inception{sample.values.shape[-1]}").exists():
        model = random_inception(torch.as_tensor(raw_inputs(sample[:16])))
        save_for_hf(model, str(folder), safe_serialization=True)
    return str(folder)


def text_model(settings: Settings, kind: str, train: Examples, tuned: bool = False) -> str:
    """A name or a folder. The user's model is taken as it is."""
    name = settings.text_model or BERTS[kind]
    if settings.text_model or not (tuned or settings.random_weights):
        return name
    if not (folder := settings.scratch / f"bert-{kind}{'-tuned' * tuned}").exists():
        if settings.random_weights:
            backbone = TextBackbone(*random_bert(kind, train.values), TUNING_TOKENS)
            if tuned:
                spread_features(backbone.to(settings.device), list(train.values[:64]))
        else:
            config = BackboneConfig(model=name, max_tokens=TUNING_TOKENS, pooling="first")
            backbone = cast(TextBackbone, open_pretrained("text", config))
            classes, rate = int(train.labels.max()) + 1, TUNING_RATES[kind]
            finetune(backbone.to(settings.device), train, classes, FinetuneConfig(lr=rate))
        backbone.model.save_pretrained(folder)
        backbone.tokenize.inner.save_pretrained(folder)
    return str(folder)


def relabelled(backbone: Backbone, examples: Examples) -> Examples:
    """Split along the features' main direction. On random weights, heads cannot learn the true
    labels: they answer one class, and no attack on them ever ends early."""
    features = encode(backbone, raw_inputs(examples)).cpu()
    scores = torch.linalg.svd(features - features.mean(0), full_matrices=False).U[:, 0]
    return Examples(examples.ids, (scores > scores.median()).long().numpy(), examples.values)


def train_heads(folder: Path, backbone: Backbone, train: Examples, shape: HeadConfig) -> None:
    """Write the default tasks' grid to `folder`."""
    labels = torch.tensor(train.labels, device=backbone.device)
    data = TrainingSet(encode(backbone, raw_inputs(train)), labels, int(train.labels.max()) + 1)
    schedule = TrainConfig(epochs=max(1, HEAD_STEPS * 32 // len(train)), batch_size=32, lr=1e-3)
    folder.mkdir()
    for head, weights in train_grid(spread(DEFAULT_GRID, 50), data, shape, schedule):
        assert weights
        head_file(folder, head.name).write_bytes(head_bytes(weights))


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
    layers, width = BERT_SHAPES[name]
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
