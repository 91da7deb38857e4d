"""Held-out domains: reading them, and `pacs` through DVC on a tiny folder of the real layout."""

import json

import layouts
import numpy as np
import pandas as pd
import pytest
import timm
import torch
from builders import DEFAULTS
from PIL import Image
from project import new_project, run
from timm.models import save_for_hf

import svib
from svib.core.errors import UserError
from svib.core.formats import read_manifest
from svib.core.paths import Layout
from svib.data.config import DataConfig
from svib.data.examples import Dataset, Examples
from svib.data.prepare import prepare
from svib.models.backbones.base import raw_inputs
from svib.models.backbones.config import BackboneConfig
from svib.models.backbones.loading import open_pretrained
from svib.models.backbones.plain import IdentityBackbone
from svib.models.backbones.stored import load_backbone, write_settings
from svib.models.stored import save_features
from svib.pipeline.executors.config import Placement
from svib.pipeline.executors.runner import running
from svib.pipeline.stage import Job
from svib.pipeline.stages import retention

pytestmark = pytest.mark.usefixtures("warm")


def read(path, source="domain_folders", **options):
    sizes = {"train": "all", "val": 4, "test": 4} | ({"size": 8} if source != "imdb" else {})
    return prepare(DataConfig(source=source, path=str(path), **sizes | options), "data")


def domains(examples):
    return {file.split("/")[0] for file in examples.values.files}


@pytest.fixture
def pacs(tmp_path):
    return layouts.pacs(tmp_path / "pacs", 5)


def test_held_out_domains_reach_no_other_split_and_neither_do_copies(pacs):
    (pacs / "photo/dog/copy.JPG").write_bytes((pacs / "sketch/dog/0.png").read_bytes())
    (pacs / "photo/dog/.DS_Store").touch()
    (pacs / "README.txt").touch()
    (pacs / "cartoon/dog").rename(pacs / "cartoon/Dog")
    dataset, dropped = read(pacs, held_out=["Sketch", "cartoon"], shifted=6)
    *others, shifted = dataset.splits.values()
    assert (dataset.classes, dropped) == (("dog", "house"), 1)
    assert (domains(shifted), list(np.bincount(shifted.labels))) == ({"cartoon", "sketch"}, [3, 3])
    assert set().union(*map(domains, others)) == {"art_painting", "photo"}
    assert sum(map(len, others)) == 20
    for part in dataset.splits.values():
        named = [file.split("/")[1].lower() for file in part.values.files]
        assert named == [dataset.classes[label] for label in part.labels]


def test_without_held_out_domains_all_are_trained_on(pacs):
    assert {name: len(part) for name, part in read(pacs)[0].splits.items()} == {
        "train": 32,
        "val": 4,
        "test": 4,
    }


def test_images_are_upright_and_sixteen_bits_are_scaled(pacs, tmp_path):
    ramp = np.tile(np.arange(0, 256, 32, np.uint8), (8, 1))
    tags = Image.Exif()
    tags[0x0112] = 6
    Image.fromarray(np.rot90(ramp)).save(pacs / "sketch/dog/0.png", exif=tags)
    Image.fromarray(ramp[:, ::-1].astype(np.uint16) * 257).save(pacs / "sketch/dog/1.png")
    read(pacs, held_out="sketch")[0].save(tmp_path / "splits")
    photos = Dataset.load(tmp_path / "splits").splits["shifted"].values
    odd = np.asarray(photos[np.isin(photos.files, ["sketch/dog/0.png", "sketch/dog/1.png"])])
    assert odd.shape == (2, 3, 8, 8)
    assert sorted(odd[:, 0, 0].tolist()) == [ramp[0].tolist(), ramp[0, ::-1].tolist()]
    assert (odd == odd[:, :1, :1]).all()


@pytest.mark.parametrize("official", [False, True])
def test_a_column_names_the_domains(tmp_path, official):
    rows = pd.DataFrame({"Text": [f"review {n}" for n in range(48)], "label": [0, 1] * 24})
    rows["Domain"] = [2019, 2019, 2020, 2020, 2021, 2021] * 8
    if official:
        rows["split"] = ["test"] * 12 + ["train"] * 36
    rows.to_csv(tmp_path / "reviews.csv", sep=";", index=False)
    *others, shifted = read(tmp_path / "reviews.csv", "imdb", held_out=2020)[0].splits.values()
    held = rows[rows["Domain"] == 2020]
    assert dict(zip(shifted.values, shifted.labels, strict=True)) == dict(
        held[["Text", "label"]].values
    )
    assert not {text for part in others for text in part.values} & set(held["Text"])


def test_reviews_miro_is_reviews_and_the_rotten_tomatoes_sentences(reviews):
    splits = prepare(DEFAULTS["reviews_miro"].data, "data")[0].splits
    for name, part in reviews.items():
        assert list(splits[name].values) == list(part.values)
    assert 8500 < len(splits["shifted"]) <= 8530
    assert max(map(len, splits["shifted"].values)) < 300


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"held_out": "scetch"}, "held_out: no domain is named scetch; did you mean sketch"),
        ({"held_out": list(layouts.DOMAINS)}, "leaves no domain to train on"),
        ({"held_out": "photo", "shifted": 11}, "shifted: only 10 examples are held out"),
    ],
)
def test_a_wrong_setting_is_explained(pacs, options, message):
    with pytest.raises(UserError, match=message):
        read(pacs, **options)


def test_a_wrong_layout_is_explained(pacs, tmp_path):
    (pacs / "sketch/dog").rename(pacs / "sketch/dogs")
    with pytest.raises(UserError, match="only held-out domains have the class dogs"):
        read(pacs, held_out="sketch")
    with pytest.raises(UserError, match=r"0.png is not two folders below.*<domain>/<class>"):
        read(pacs / "photo")
    (tmp_path / "plain.csv").write_text("text,label\ngood,1\nbad,0\n")
    with pytest.raises(UserError, match="has no domains; give it a column domain"):
        read(tmp_path / "plain.csv", "imdb", held_out="books")


def test_pacs_runs_and_reports_the_shift_and_the_information_kept(tmp_path):
    torch.manual_seed(0)
    model = tmp_path / "resnet"
    save_for_hf(
        timm.create_model("test_resnet", zero_init_last=False), model, safe_serialization=True
    )
    changes = {
        "data.size": 32,
        "data.val": 16,
        "data.test": 8,
        "backbone.model": str(model),
        "backbone.revision": None,
        "backbone.size": 32,
        "backbone.finetune.epochs": 3,
        "backbone.finetune.lr": 1e-3,
        "grid": {"seeds": [0, 1], "vib": {"beta": [0.01]}},
        "attacks": {"fgs": {"epsilon": 0.01, "examples": 2, "heads": "all"}},
    }
    changes = {"run": ["pacs"]} | {f"tasks.pacs.{key}": value for key, value in changes.items()}
    project = new_project(tmp_path / "project", changes, clone=False)
    layouts.pacs(project / "datasets/pacs", 12)
    assert "shifted accuracy" in run(project, "dvc", "repro")

    paths = Layout("pacs", project)
    heads = pd.read_csv(paths.reports / "heads.csv", index_col="head")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(project)
        splits = Dataset.load(paths.splits).splits
        pixels = {name: raw_inputs(part) for name, part in splits.items()}
    assert domains(splits["shifted"]) == {"art_painting"}
    assert set(heads["shifted_n"]) == {24}
    for head in ("pretrained", "vib-beta0.01-seed1"):
        predicted = svib.load_classifier("pacs", head, root=project)(pixels["shifted"]).argmax(1)
        right = (predicted.numpy() == splits["shifted"].labels).mean()
        assert heads["shifted_accuracy"][head] == pytest.approx(right)
    assert "shifted_accuracy" in set(pd.read_csv(paths.reports / "comparisons.csv")["metric"])

    pretrained = open_pretrained("image", BackboneConfig(model=str(model), size=32)).freeze()
    both = pretrained, load_backbone(paths.backbone, torch.device("cpu"))
    kept = svib.fitted_bound(*(side(pixels[name]) for name in ("train", "val") for side in both))
    metrics = json.loads((paths.reports / "metrics.json").read_bytes())
    assert metrics["pretrained"]["information_kept"] == pytest.approx(kept, abs=0.01)
    assert metrics["vib"]["shifted_accuracy"] == pytest.approx(
        heads["shifted_accuracy"][heads["objective"] == "vib"].mean(), abs=1e-5
    )
    assert "24 examples of art_painting" in (paths.reports / "index.html").read_text("utf-8")


def test_information_kept_follows_the_features_that_it_is_of(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("SVIB_STORE", raising=False)
    monkeypatch.setattr(retention, "open_pretrained", lambda *given: IdentityBackbone())
    random, paths = np.random.default_rng(0), Layout("task")
    values = {name: random.normal(size=(200, 3)).astype("f4") for name in ("train", "val", "test")}
    splits = {name: Examples(np.arange(200), np.arange(200) % 2, x) for name, x in values.items()}
    Dataset(("a", "b"), splits).save(paths.splits)
    write_settings(paths.backbone, "features", BackboneConfig(model="some", finetune={}))
    for noise in (0.1, 1.0):
        noisy = {n: [x + noise * random.normal(size=x.shape)] for n, x in values.items()}
        save_features(paths.features, noisy)
        with running("extract", "task", Placement(device="cpu")) as runner:
            retention.record_retention(Job("task", None, None, paths, runner))
        exact = 1.5 * np.log(1 + noise**-2)
        assert read_manifest(paths.retention)["nats"] == pytest.approx(exact, abs=0.3)
