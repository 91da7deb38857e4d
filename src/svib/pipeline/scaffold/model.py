"""Choosing and trying the backbone for the user's data."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch.utils.flop_counter import FlopCounterMode

from svib.core.errors import UserError
from svib.data.corpus import Corpus
from svib.data.examples import Examples
from svib.models.backbones import bert
from svib.models.backbones.base import check_fit, raw_inputs
from svib.models.backbones.config import IDENTITY, PIXELS, BackboneConfig
from svib.models.backbones.loading import open_pretrained, pinned
from svib.models.backbones.plain import StandardBackbone
from svib.numerics.invariance import whole_blocks
lazy from svib.models.backbones.sentences import with_pooling

USUAL = {"image": "timm/resnet18.a1_in1k", "text": "sentence-transformers/all-MiniLM-L6-v2"}
SAMPLE, TRIED = 1000, 4
WHOLE_SHARE = 0.95
# Word attacks cost the square of a text's length.
MOST_TOKENS = {"cpu": 128, "cuda": 512}


class Fitted(NamedTuple):
    """The `backbone` section, and the keys of `data` that follow from the model. `operations`
    and `tokens` are of one pass on a usual example. `remark` is for the user."""

    backbone: dict[str, Any]
    data: dict[str, Any]
    operations: float
    tokens: float = 0
    remark: str = ""


def fitted(
    corpus: Corpus, train: Examples, model: str | None, device: str, allow_bin: bool = False
) -> Fitted:
    inputs = train.inputs
    if inputs == "features":
        if model not in (None, IDENTITY):
            raise UserError("--model: the data is features already; leave it out")
        if StandardBackbone.fitted(train.values, None) is None:
            remark = "The features are used as they are, and epsilon is in their own units."
            return Fitted({"model": IDENTITY}, {}, 0, remark=remark)
        remark = "The features are standardised, and epsilon is in standard deviations of each."
        return Fitted({"model": IDENTITY, "standardise": True}, {}, 0, remark=remark)
    model = USUAL[inputs] if model is None else model
    if model and (folder := Path(model).expanduser()).is_dir():
        model = str(folder.resolve())
    if not model or model == IDENTITY or (model == PIXELS and inputs == "text"):
        raise UserError(
            f"--model: {model!r} cannot read {inputs}; name one such as {USUAL[inputs]}"
        )
    if inputs == "text":
        return _for_texts(train, model, device, allow_bin)
    config = BackboneConfig(model=model)
    backbone: Any = open_pretrained(inputs, config)
    check_fit(backbone, train, "--model")
    data = {}
    if corpus.side and model != PIXELS and corpus.side >= backbone.size:
        data = {"size": backbone.size, "resize": backbone.resized}
        data["interpolation"] = backbone.interpolation
        data |= {"crop": backbone.crop} if backbone.crop != "round" else {}
    elif corpus.side:  # They are enlarged inside the classifier, so that attacks see real pixels.
        data = {"size": train.values.shape[-1] if model == PIXELS else corpus.side}
    return Fitted(_section(inputs, config), data, _operations(backbone, train[:TRIED]))


def _for_texts(train: Examples, model: str, device: str, allow_bin: bool) -> Fitted:
    config = BackboneConfig(model=model, pooling="mean", allow_bin=allow_bin)
    backbone: Any = open_pretrained("text", config)
    if with_pooling(config.model_copy(update={"pooling": "auto"})).pooling == "sentence":
        config = config.model_copy(update={"pooling": "sentence"})
        backbone = open_pretrained("text", config)
    lengths = np.array([len(tokens) for tokens in backbone.tokenize(list(train[:SAMPLE].values))])
    enough = whole_blocks(int(np.quantile(lengths, WHOLE_SHARE)))
    limit = backbone.tokenize.max_tokens = min(
        max(32, enough), MOST_TOKENS[device], backbone.tokenize.max_tokens
    )
    check_fit(backbone, train, "--model")
    # In other frozen models, such as RoBERTa, the first token varies too little between texts.
    first = bert.layers(backbone.model) and config.pooling != "sentence"
    config = config.model_copy(
        update={"max_tokens": limit, "pooling": "first" if first else config.pooling}
    )
    usual = train[np.argsort(np.abs(lengths - lengths.clip(max=limit).mean()))[:TRIED]]
    cut = (lengths > limit).mean()
    remark = f"It reads {limit} tokens, and cuts about {cut:.0%} of the texts." if cut else ""
    tokens = float(lengths.clip(max=limit).mean())
    return Fitted(_section("text", config), {}, _operations(backbone, usual), tokens, remark)


def _section(inputs: str, config: BackboneConfig) -> dict[str, Any]:
    return pinned(inputs, config).model_dump(exclude_defaults=True)


@torch.no_grad()
def _operations(backbone: Any, examples: Examples) -> float:
    with FlopCounterMode(display=False) as counter:
        backbone.eval()(raw_inputs(examples))
    return float(counter.get_total_flops() / len(examples))
