"""The user's models: each against its own library's pass and preprocessing."""

import json
import pickle
from pathlib import Path

import huggingface_hub
import numpy as np
import pytest
import timm
import torch
import torchvision
import transformers
from builders import DEFAULTS, texts
from PIL import Image
from safetensors.torch import load_file, save_file
from timm.models import save_for_hf
from torch.testing import assert_close

from svib.core.errors import UserError
from svib.data.corpus import Corpus
from svib.data.decoding import CropSettings, read_crop
from svib.models.backbones.base import check_fit
from svib.models.backbones.config import BackboneConfig
from svib.models.backbones.loading import open_pretrained, pinned
from svib.pipeline.scaffold.model import fitted

pytestmark = pytest.mark.slow
BERT = DEFAULTS["reviews"].backbone
TEXTS = ["A quiet, moving film.", "No.", "Two hours that I will never, ever get back. " * 3]


def opened(inputs, model, **keys):
    return open_pretrained(inputs, BackboneConfig(model=str(model), **keys))


@pytest.fixture(scope="module")
def tokenizer():
    return transformers.AutoTokenizer.from_pretrained(BERT.model, revision=BERT.revision)


@pytest.fixture
def photo(tmp_path):
    pixels = np.random.default_rng(0).integers(0, 256, (30, 41, 3), np.uint8)
    Image.fromarray(pixels).resize((410, 300)).save(tmp_path / "photo.png")
    return tmp_path / "photo.png"


def logits(backbone, photo):
    cropping = CropSettings(backbone.size, True, backbone.resized, backbone.interpolation)
    head = backbone.published(list(map(str, range(1000)))).head
    features = backbone.freeze()(torch.tensor(read_crop(photo, cropping))[None] / 255)
    return features @ head["classifier_weight"] + head["classifier_bias"]


@pytest.mark.parametrize("name", ["test_vit", "test_convnext", "test_efficientnet"])
def test_a_timm_folder_gives_timms_own_logits(tmp_path, photo, name):
    torch.manual_seed(0)
    save_for_hf(model := timm.create_model(name).eval(), tmp_path, safe_serialization=True)
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
    theirs = model(transform(Image.open(photo))[None])
    assert_close(logits(opened("image", tmp_path), photo), theirs, atol=1e-4, rtol=1e-3)


@pytest.mark.parametrize("name", ["mnasnet0_5", "mobilenet_v3_small"])
@pytest.mark.parametrize("place", ["cache", "folder"])
def test_a_torchvision_model_gives_torchvisions_own_logits(
    tmp_path, photo, monkeypatch, name, place
):
    torch.manual_seed(0)
    model, weights = (
        torchvision.models.get_model(name),
        torchvision.models.get_model_weights(name).DEFAULT,
    )
    for layer in model.modules():
        layer.momentum = 1.0  # So that one pass settles each BatchNorm.
    model(torch.randn(4, 3, 224, 224))
    if place == "cache":
        monkeypatch.setenv("TORCH_HOME", str(tmp_path))
        (cache := tmp_path / "hub/checkpoints").mkdir(parents=True)
        torch.save(model.state_dict(), cache / Path(weights.url).name)
        source = f"torchvision:{name}"
        assert pinned("image", BackboneConfig(model=source)).revision == "IMAGENET1K_V1"
    else:
        (tmp_path / "config.json").write_text(json.dumps({"architecture": f"torchvision:{name}"}))
        save_file(model.state_dict(), (source := tmp_path) / "model.safetensors")
    theirs = model.eval()(weights.transforms()(Image.open(photo))[None])
    assert_close(logits(opened("image", source), photo), theirs, atol=1e-4, rtol=1e-3)


SIZES = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2, "vocab_size": 30522}
ENCODERS = {
    "bert": {"intermediate_size": 32},
    "roberta": {"intermediate_size": 32, "max_position_embeddings": 34, "pad_token_id": 0},
    "electra": {"intermediate_size": 32},
    "t5": {"d_ff": 32},
}


def text_model(folder, tokenizer, kind, **settings):
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(kind, **SIZES | ENCODERS.get(kind, {}) | settings)
    model = transformers.AutoModel.from_config(config).eval()
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return model


@pytest.mark.parametrize("kind", ENCODERS)
def test_mean_pooling_is_the_mean_of_each_text_alone(tmp_path, tokenizer, kind):
    model = text_model(tmp_path, tokenizer, kind)
    encoder = model.get_encoder() if kind == "t5" else model
    backbone = opened("text", tmp_path, pooling="mean").freeze()
    limit = 33 if kind == "roberta" else 512
    alone = (tokenizer(t, return_tensors="pt", truncation=True, max_length=limit) for t in TEXTS)
    theirs = torch.cat([encoder(ids["input_ids"]).last_hidden_state.mean(1) for ids in alone])
    assert_close(backbone(TEXTS), theirs, atol=1e-5, rtol=1e-4)


@pytest.mark.parametrize(
    ("kind", "pooling"), [("bert", "first"), ("sentences", "sentence"), ("decoder", "mean")]
)
def test_init_chooses_the_pooling_that_a_model_needs(tmp_path, tokenizer, kind, pooling):
    text_model(tmp_path, tokenizer, "bert", is_decoder=kind == "decoder")
    if kind == "sentences":
        (tmp_path / "1_Pooling").mkdir()
        (tmp_path / "1_Pooling/config.json").write_text('{"pooling_mode_mean_tokens": true}')
    train = texts(TEXTS, [0, 1, 0])
    assert (
        fitted(Corpus(("a", "b"), train), train, str(tmp_path), "cpu").backbone.get("pooling")
        == pooling
    )
    if kind == "decoder":
        with pytest.raises(UserError, match="the same features; set pooling: mean"):
            check_fit(opened("text", tmp_path), train, "backbone")


def test_missing_weights_are_not_filled_at_random(tmp_path, tokenizer):
    text_model(tmp_path, tokenizer, "bert")
    weights = load_file(file := tmp_path / "model.safetensors")
    save_file(
        {k: v.clone() for k, v in weights.items() if "layer.1" not in k}, file, {"format": "pt"}
    )
    with pytest.raises(UserError, match=r"its weights lack encoder\.layer\.1"):
        opened("text", tmp_path)


class Writes:
    """Makes a file if it is unpickled."""

    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


@pytest.mark.parametrize("kind", ["timm", "torchvision", "text", "text with allow_bin"])
def test_pickled_code_is_never_run(tmp_path, tokenizer, monkeypatch, kind):
    source, file = tmp_path, tmp_path / "pytorch_model.bin"
    if kind == "timm":
        save_for_hf(timm.create_model("test_resnet"), tmp_path, safe_serialization=False)
    elif kind == "torchvision":
        monkeypatch.setenv("TORCH_HOME", str(tmp_path))
        source, url = "torchvision:resnet18", torchvision.models.ResNet18_Weights.DEFAULT.url
        (file := tmp_path / "hub/checkpoints" / Path(url).name).parent.mkdir(parents=True)
    else:
        text_model(tmp_path, tokenizer, "bert")
        (tmp_path / "model.safetensors").unlink()
    torch.save({"weight": Writes(marker := tmp_path / "ran")}, file)
    with pytest.raises(UserError, match="allow_bin" if kind == "text" else "is never run"):
        opened("text" if "text" in kind else "image", source, allow_bin="bin" in kind)
    assert not marker.exists()
    pickle.loads(pickle.dumps(Writes(marker)))
    assert marker.exists()


def test_a_models_own_code_is_never_run(tmp_path):
    classes = {"AutoConfig": "own.Config", "AutoModel": "own.Model"}
    (tmp_path / "config.json").write_text(json.dumps({"model_type": "own", "auto_map": classes}))
    (tmp_path / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    with pytest.raises(UserError, match="it needs code of its own, which is never run"):
        opened("text", tmp_path)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("inputs", "model", "message"),
    [
        ("image", "resnet-18", "timm has no such model; did you mean resnet18"),
        ("image", "torchvision:resnet19", "torchvision has no classifier resnet19; did you mean"),
        ("image", "timm/not-fetched-yet", "that the network can be reached"),
        ("text", "someone/not-fetched-yet", "that the network can be reached"),
        ("text", "resnet18", "it reads images, and the data is text"),
        ("image", BERT.model, "it reads no images; name a model such as resnet18"),
    ],
)
def test_an_unknown_model_or_no_network_gets_one_line(monkeypatch, inputs, model, message):
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    with pytest.raises(UserError, match=f"^cannot load {model} .*{message}[^\n]*$"):
        opened(inputs, model)
