"""Pairs, sentence encoders and transformers' image models, against their own libraries."""

import json

import numpy as np
import pytest
import timm
import torch
import transformers
from builders import DEFAULTS, ROOT, unsettled
from PIL import Image
from scipy.ndimage import gaussian_filter
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer import modules
from timm.models._hub import save_for_hf

import svib
from svib.core.errors import UserError
from svib.data.decoding import CropSettings
from svib.data.examples import Dataset, Examples
from svib.data.image_files import ImageFiles
from svib.data.pairs import joined
from svib.models.backbones.base import features_of
from svib.models.backbones.config import BackboneConfig, FinetuneConfig
from svib.models.backbones.loading import open_pretrained, pinned
from svib.models.backbones.published import published_head
from svib.training.finetuning.loop import finetune

pytestmark = pytest.mark.slow
BERT = DEFAULTS["reviews"].backbone.model
PAIRS = [("Is it up?", "It is down. " * n) for n in (1, 3, 30)] + [("Why not " * 20, "Café.")]
TEXTS = ["A fine day", "It was a LONG, dull film. " * 9, "No"]
TINY = {
    "hidden_size": 32,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "intermediate_size": 32,
}
PATCHES = TINY | {"image_size": 32, "patch_size": 8}
CROPPED = {"size": {"shortest_edge": 37}, "crop_size": {"height": 32, "width": 32}}
SQUASHED = {"size": {"height": 32, "width": 32}}
STAGES = {"hidden_sizes": [8, 16], "depths": [1, 1]}
IMAGE_MODELS = {
    "Dinov2Model": (PATCHES, "Bit", CROPPED),
    "ViTForImageClassification": (PATCHES, "ViT", SQUASHED),
    "ResNetForImageClassification": (
        STAGES | {"embedding_size": 8},
        "ConvNext",
        {"size": {"shortest_edge": 32}},
    ),
    "SwinModel": (
        {"image_size": 32, "embed_dim": 8, "depths": [1, 1], "num_heads": [1, 2], "window_size": 2},
        "ViT",
        SQUASHED | {"do_normalize": False},
    ),
    "CLIPVisionModel": (PATCHES, "CLIP", CROPPED),
}


@pytest.mark.parametrize("pooling", ["first", "mean"])
@pytest.mark.parametrize("kind", ["bert", "distilbert"])
def test_a_pair_is_read_as_its_tokenizer_joins_it(tmp_path, kind, pooling):
    name = BERT
    if kind == "distilbert":
        config = transformers.DistilBertConfig(dim=32, n_layers=2, n_heads=2, hidden_dim=32)
        transformers.DistilBertModel(config).save_pretrained(name := str(tmp_path))
        transformers.DistilBertTokenizer.from_pretrained(BERT).save_pretrained(name)
    ours = open_pretrained("text", BackboneConfig(model=name, max_tokens=32, pooling=pooling))
    model = transformers.AutoModel.from_pretrained(name)
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    with torch.no_grad():
        for pair, found in zip(PAIRS, ours.freeze()([joined(*p) for p in PAIRS]), strict=True):
            output = model(**tokenizer(*pair, truncation=True, max_length=32, return_tensors="pt"))
            states = output.last_hidden_state[0]
            first = output.pooler_output[0] if kind == "bert" else states[0]
            assert torch.allclose(found, states.mean(0) if pooling == "mean" else first, atol=2e-5)


def test_pairs_are_stored_as_two_columns(tmp_path):
    part = Examples(np.arange(4), np.arange(4) % 2, np.array([joined(*p) for p in PAIRS], object))
    Dataset(("a", "b"), dict.fromkeys(("train", "val", "test"), part)).save(tmp_path)
    assert list(Dataset.load(tmp_path).splits["test"].values) == list(part.values)
    table = svib.core.formats.read_records(tmp_path / "test.parquet")
    assert list(zip(table["text"], table["text_pair"], strict=True)) == PAIRS


def sentence_encoder(folder, mode, *after):
    words = modules.Transformer(str(ROOT / "tests/stored/models/text"), max_seq_length=16)
    pooling = modules.Pooling(words.get_embedding_dimension(), mode)
    width = pooling.get_embedding_dimension()
    model = SentenceTransformer(
        modules=[words, pooling, *(make(width) for make in after)], device="cpu"
    )
    model.save(str(folder), create_model_card=False)
    return model


@pytest.mark.parametrize(
    ("mode", "after"),
    [
        *(
            (mode, ())
            for mode in ("cls", "max", "mean_sqrt_len_tokens", "weightedmean", "lasttoken")
        ),
        ("mean", [lambda width: modules.Normalize()]),
        (
            ("max", "cls"),
            [lambda width: modules.Dense(width, 5), lambda width: modules.Normalize()],
        ),
    ],
)
def test_a_sentence_encoder_gives_its_own_embedding(tmp_path, mode, after):
    expected = sentence_encoder(tmp_path, mode, *after).encode(TEXTS, convert_to_tensor=True)
    config = BackboneConfig(model=str(tmp_path))
    ours = open_pretrained("text", config).freeze()
    assert (pinned("text", config).pooling, ours.width) == ("sentence", expected.shape[1])
    assert torch.allclose(ours(TEXTS), expected, atol=2e-5)


def test_the_older_switches_are_read_and_unknown_modules_are_refused(tmp_path):
    width = sentence_encoder(tmp_path, "mean", modules.LayerNorm)[0].get_embedding_dimension()
    with pytest.raises(UserError, match=r"2_LayerNorm is not .*; set backbone.pooling to mean"):
        open_pretrained("text", BackboneConfig(model=str(tmp_path)))
    sentence_encoder(tmp_path, "mean")
    switches = {
        "word_embedding_dimension": width,
        "pooling_mode_mean_tokens": True,
        "pooling_mode_cls_token": True,
    }
    (tmp_path / "1_Pooling/config.json").write_text(json.dumps(switches))
    expected = SentenceTransformer(str(tmp_path), device="cpu").encode(
        TEXTS, convert_to_tensor=True
    )
    assert torch.allclose(
        open_pretrained("text", BackboneConfig(model=str(tmp_path))).freeze()(TEXTS),
        expected,
        atol=2e-5,
    )


def image_model(folder, name):
    settings, processor, steps = IMAGE_MODELS[name]
    kind = getattr(transformers, name)
    torch.manual_seed(0)
    model = unsettled(kind(kind.config_class(**settings, id2label={0: "dog", 1: "cat"})))
    processor = getattr(transformers, f"{processor}ImageProcessorPil")(**steps)
    model.save_pretrained(folder), processor.save_pretrained(folder)
    return model, processor


def photographs(folder, backbone):
    random, images = np.random.default_rng(0), []
    for number, shape in enumerate([(60, 83), (75, 50), (41, 41), (44, 97)]):
        smooth = gaussian_filter(random.normal(size=(*shape, 3)), (2, 2, 0))
        images.append(Image.fromarray((128 + 400 * smooth).clip(0, 255).astype(np.uint8)))
        images[-1].save(folder / f"{number}.png")
    cropping = CropSettings(
        backbone.size, True, backbone.resized, backbone.interpolation, backbone.crop
    )
    files = np.array([f"{number}.png" for number in range(4)], object)
    return images, Examples(
        np.arange(4), np.arange(4) % 2, ImageFiles(str(folder), files, cropping)
    )


@pytest.mark.parametrize("name", IMAGE_MODELS)
def test_an_image_model_of_transformers_has_its_own_preprocessing_and_features(tmp_path, name):
    model, processor = image_model(tmp_path / "model", name)
    ours = open_pretrained("image", BackboneConfig(model=str(tmp_path / "model")))
    images, examples = photographs(tmp_path, ours)
    pixels = processor(images, return_tensors="pt")
    head, _ = published_head(ours, ["cat", "dog"], examples)
    found = features_of(ours.freeze(), examples)
    with torch.no_grad():
        output = model(**pixels)
    if "Classification" in name:
        logits = found @ head["classifier_weight"] + head["classifier_bias"]
        assert torch.allclose(logits, output.logits[:, [1, 0]], atol=1e-5)
    else:
        assert head is None
        assert torch.allclose(found, output.pooler_output, atol=1e-4)


@pytest.mark.parametrize("name", [*IMAGE_MODELS][:3])
def test_such_a_model_is_tuned_with_miro_and_attacked_at_another_size(tmp_path, name):
    image_model(tmp_path, name)
    x, y = np.random.default_rng(0).integers(0, 256, (8, 3, 48, 48), np.uint8), np.arange(8) % 2
    backbone = open_pretrained("image", BackboneConfig(model=str(tmp_path), size=48))
    before = features_of(backbone.eval(), examples := Examples(np.arange(8), y, x))
    finetune(backbone, examples, 2, FinetuneConfig(lr=1e-2, miro={"weight": 0.1}))
    assert not torch.allclose(features_of(backbone.freeze(), examples), before)
    train = {"epochs": 30, "batch_size": 8, "lr": 1e-2}
    heads = svib.train_heads(
        x,
        y,
        {"seeds": 0, "vib": {"beta": 0.01}},
        train=train,
        backbone={"model": str(tmp_path), "size": 48},
    )
    records = heads.attack(x, y, {"pgd": {"epsilon": "128/255", "steps": 10}})
    assert records["robust"].mean() < (records["clean_prediction"] == records["label"]).mean()


def test_a_model_of_the_other_kind_is_refused_by_its_kind(tmp_path):
    image_model(tmp_path, "Dinov2Model")
    for inputs, model in (("text", tmp_path), ("image", ROOT / "tests/stored/models/text")):
        with pytest.raises(UserError, match=f"it reads no {inputs}s; name a"):
            open_pretrained(inputs, BackboneConfig(model=str(model)))


def test_a_timm_vit_at_another_size_is_the_one_that_timm_builds(tmp_path):
    save_for_hf(timm.create_model("test_vit"), tmp_path, safe_serialization=True)
    stock = timm.create_model(f"local-dir:{tmp_path}", pretrained=True, img_size=64, num_classes=0)
    ours = open_pretrained("image", BackboneConfig(model=str(tmp_path), size=64)).freeze()
    pixels = torch.rand(2, 3, 64, 64)
    assert torch.allclose(ours(pixels), stock.eval()((pixels - ours.mean) / ours.std), atol=1e-5)
