"""Format 1, spelled out by hand and as releases wrote it. It must keep opening."""

import json
from hashlib import sha256
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import timm
import torch
from builders import ROOT
from PIL import Image
from safetensors.torch import save_file

import svib
from svib.core.formats import read_records
from svib.core.paths import Layout
from svib.core.records import load_attacks
from svib.data.builtin.packaged import read_digits, read_reviews
from svib.data.examples import Dataset
from svib.models.backbones.base import raw_inputs
from svib.models.stored import load_features

pytestmark = pytest.mark.slow


def test_a_format_1_classifier_opens(tmp_path):
    model, data = timm.create_model("test_resnet").eval(), tmp_path / "data" / "task"
    for folder in ("model", "backbone", "heads"):
        (data / folder).mkdir(parents=True)
    save_file(model.state_dict(), data / "model/model.safetensors")
    settings = {"mean": [0.5] * 3, "std": [0.5] * 3, "input_size": [3, 32, 32], "num_classes": 1000}
    backbone = {"model": str(data / "model"), "revision": None, "size": 32, "max_tokens": None}
    head = {"head": "h", "objective": "vib", "setting": "vib-beta1", "beta": 1.0, "seed": 0}
    for path, content in {
        "model/config.json": {"architecture": "test_resnet", "pretrained_cfg": settings},
        "backbone/manifest.json": {
            "format": 1,
            "inputs": "image",
            "backbone": backbone | {"finetune": None},
        },
        "heads/manifest.json": {"format": 1, "heads": [head | {"failed": False}]},
    }.items():
        (data / path).write_text(json.dumps(content))
    shapes = {"hidden0": (96, 5), "mean": (5, 4), "scale": (5, 4), "classifier": (4, 3)}
    weights = {f"{layer}_weight": torch.randn(shape) for layer, shape in shapes.items()}
    weights |= {f"{layer}_bias": torch.randn(shape[1]) for layer, shape in shapes.items()}
    save_file(weights, data / "heads/h.safetensors")

    def affine(layer, values):
        return values @ weights[f"{layer}_weight"] + weights[f"{layer}_bias"]

    pixels = torch.rand(2, 3, 32, 32)
    features = model.forward_head(model.forward_features(2 * pixels - 1), pre_logits=True)
    expected = affine("classifier", affine("mean", affine("hidden0", features).relu()))
    logits = svib.load_classifier("task", "h", root=tmp_path)(pixels)
    assert logits.numpy() == pytest.approx(expected.detach().numpy(), abs=1e-4)


def test_format_1_splits_of_photos_open(tmp_path):
    pixels = np.random.default_rng(0).integers(0, 256, (4, 4, 3), np.uint8)
    Image.fromarray(pixels).save(tmp_path / "a.png")
    photos = {"folder": str(tmp_path), "size": 4, "upright": True}
    manifest = {"format": 1, "inputs": "image", "classes": ["a"], "photos": photos}
    (tmp_path / "manifest.json").write_text(json.dumps(manifest))
    digest = sha256((tmp_path / "a.png").read_bytes()).hexdigest()[:32]
    table = pd.DataFrame({"example": [0], "label": [0], "file": ["a.png"], "digest": [digest]})
    table.attrs["format"] = 1
    for name in ("train", "val", "test"):
        table.to_parquet(tmp_path / f"{name}.parquet")
    assert np.array_equal(Dataset.load(tmp_path).splits["test"].values, [pixels.transpose(2, 0, 1)])


@pytest.mark.parametrize("task", ["digits", "reviews"])
@pytest.mark.parametrize("release", ["0.1.0", "0.4.0"])
def test_what_a_release_stored_opens_with_the_same_predictions(monkeypatch, release, task):
    monkeypatch.chdir(ROOT / "tests/stored")
    paths, source = (
        Layout(task, Path(release)),
        read_digits() if task == "digits" else read_reviews(),
    )
    stored = read_records(paths.predictions).query("split == 'test'")
    assert stored["head"].nunique() == 3
    for head, rows in stored.groupby("head"):
        examples = source.pool[pd.Index(source.pool.ids).get_indexer(rows["example"])]
        classifier = svib.load_classifier(task, head, root=release)
        log_p = classifier(raw_inputs(examples)).log_softmax(1)
        assert log_p.argmax(1).tolist() == list(rows["prediction"])
        likelihoods = log_p[range(len(rows)), examples.labels.tolist()]
        assert likelihoods.numpy() == pytest.approx(rows["log_likelihood"], abs=1e-4)
    if task == "digits":
        features = load_features(paths.features, "test", torch.device("cpu"))
        torch.testing.assert_close(
            features, classifier.backbone(raw_inputs(examples)), atol=1e-4, rtol=0
        )
        attacked = (
            load_attacks(paths.attacks)
            .query("split == 'test'")
            .merge(stored, on=["head", "example"])
        )
        assert len(attacked) >= 30
        assert attacked["clean_prediction"].equals(attacked["prediction_y"])
