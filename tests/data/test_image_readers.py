"""The user's images and arrays."""

import shutil

import datasets
import numpy as np
import pytest
import timm
from builders import inspected, refusal
from layouts import class_folders
from PIL import Image
from torchvision.transforms import Compose

from svib.data import decoding as pictures
from svib.data import locations as places
from svib.data.config import DataConfig
from svib.data.decoding import CropSettings, read_crop
from svib.data.examples import Dataset
from svib.data.prepare import prepare

RANDOM = np.random.default_rng(0)
PIXELS = RANDOM.integers(0, 256, (24, 8, 6, 3), np.uint8)
LABELS = np.arange(24) % 2
RAMP = np.tile(np.arange(0, 256, 32, np.uint8), (8, 1))


def read(path, source="images", **keys):
    return prepare(DataConfig(source=source, path=str(path), **keys), "data")[0]


def by_id(dataset):
    parts = [part.loaded() for part in dataset.splits.values()]
    every = parts[0] + parts[1] + parts[2]
    return every[np.argsort(every.ids)]


@pytest.fixture
def folder(tmp_path):
    return class_folders(tmp_path / "mes photos é", ["cat", "train"], 10)


def test_what_systems_leave_makes_no_difference_and_the_rest_is_listed(folder):
    clean = inspected(folder)
    assert (clean["examples"], clean["classes"]) == (20, {"cat": 10, "train": 10})
    (folder / "cat/0.png").rename(folder / "cat/0.JPG")
    for leftover in (".ipynb_checkpoints", "cat/.ipynb_checkpoints", "__MACOSX"):
        shutil.copytree(folder / "train", folder / leftover)
    for leftover in (".DS_Store", "cat/._1.png", "cat/Thumbs.db"):
        (folder / leftover).write_text("x")
    assert inspected(folder) == inspected(folder.parent) == clean

    shutil.copy(folder / "cat/1.png", folder / "cover.png")
    (folder / "cat/notes.txt").write_text("x")
    (folder / "dog").mkdir()
    assert {entry["name"]: entry["reason"] for entry in inspected(folder)["skipped"]} == {
        "cat/notes.txt": "not an image of a known format",
        "cover.png": "not in the folder of a class",
        "dog": "an empty folder",
    }


@pytest.mark.parametrize("layout", ["{split}/{name}", "seg_{split}/{name}/more", "{name}/{split}"])
@pytest.mark.parametrize(
    ("sizes", "own"),
    [({"Train": 10, "valid": 3, "test": 2}, [20, 6, 4]), ({"train": 10, "val": 3}, [16, 4, 6])],
)
def test_folders_of_splits_are_kept(tmp_path, layout, sizes, own):
    for seed, (split, count) in enumerate(sizes.items()):
        class_folders(tmp_path, [layout.format(split=split, name=n) for n in "ab"], count, seed)
    dataset = read(tmp_path)
    assert (dataset.classes, list(map(len, dataset.splits.values()))) == (("a", "b"), own)
    assert all([*sizes][-1] in file for file in dataset.splits["test"].values.files)


def test_a_test_folder_without_labels_is_skipped_and_a_leak_is_named(tmp_path):
    class_folders(tmp_path, ["train/a", "train/b", "val/a", "val/b", "test"], 5)
    shutil.copy(tmp_path / "val/a/3.png", tmp_path / "train/a/copy.png")
    found = inspected(tmp_path)
    assert (found["examples"], len(found["skipped"])) == (21, 5)
    assert found["copies"]["leaked"] == ["val/a/3.png"]
    assert sum(found["splits"].values()) == 20


def test_two_levels_that_could_both_be_classes_need_a_word(tmp_path):
    class_folders(tmp_path, [f"{a}/{b}" for a in "xyz" for b in ("cat", "dog")], 3)
    assert "add --source domain_folders" in refusal(tmp_path)
    assert list(inspected(tmp_path, "--source", "images")["classes"]) == ["x", "y", "z"]
    found = inspected(tmp_path, "--held-out", "z")
    assert (list(found["classes"]), found["splits"]["shifted"]) == (["cat", "dog"], 6)


def turned(number):
    """What an image with this EXIF orientation stores, if it shows `RAMP`."""
    tags, ramp = Image.Exif(), RAMP.copy()
    tags[0x0112], ramp[0] = number, 255
    stored = {
        2: ramp[:, ::-1],
        3: ramp[::-1, ::-1],
        5: ramp.T,
        6: np.rot90(ramp),
        8: np.rot90(ramp, -1),
    }
    return Image.fromarray(stored[number]), {"exif": tags}, ramp


def transparent():
    pixels = np.dstack([RAMP] * 3 + [np.where(RAMP < 100, 0, 255).astype(np.uint8)])
    return Image.fromarray(pixels), {}, np.where(RAMP < 100, 255, RAMP)


DEEP = RAMP.astype(np.uint16) * 257
ODD = {
    **{f"exif{number}.png": turned(number) for number in (2, 3, 5, 6, 8)},
    "exif.tif": turned(6),
    "alpha.png": transparent(),
    "deep.png": (Image.fromarray(DEEP), {}, RAMP),
    "deep.tif": (Image.fromarray(DEEP.astype(">u2")), {}, RAMP),
    "deep.pgm": (Image.fromarray(DEEP), {}, RAMP),
    "whole.tif": (Image.fromarray(RAMP.astype(np.int32)), {}, RAMP),
    "float.tif": (Image.fromarray(RAMP / np.float32(255)), {}, RAMP),
    "palette.gif": (Image.fromarray(RAMP), {}, RAMP),
    "cmyk.tif": (Image.fromarray(RAMP).convert("CMYK"), {}, RAMP),
    "png.JPEG": (Image.fromarray(RAMP), {"format": "PNG"}, RAMP),
}


@pytest.mark.parametrize("name", ODD)
def test_an_image_is_read_as_a_viewer_shows_it(tmp_path, name):
    image, options, shown = ODD[name]
    image.save(tmp_path / name, **options)
    assert np.array_equal(read_crop(tmp_path / name, CropSettings(8, upright=True)), [shown] * 3)


@pytest.mark.parametrize("seed", range(5))
def test_crops_are_those_of_timms_own_transform(tmp_path, seed):
    random = np.random.default_rng(seed)
    image = Image.fromarray(random.integers(0, 256, (*random.integers(40, 200, 2), 3), np.uint8))
    image.save(tmp_path / "a.png")
    steps = timm.data.create_transform(64, interpolation="bicubic", crop_pct=0.9).transforms[:2]
    ours = read_crop(tmp_path / "a.png", CropSettings(64, True, 71, "bicubic"))
    assert np.array_equal(ours.transpose(1, 2, 0), Compose(steps)(image))


def test_the_framing_is_stored_and_keys_the_features(folder, tmp_path):
    dataset = read(folder, size=16, resize=20, interpolation="bicubic")
    dataset.save(tmp_path / "splits")
    test, plain = (
        Dataset.load(tmp_path / "splits").splits["test"],
        read(folder, size=16).splits["test"],
    )
    assert np.array_equal(test.values, dataset.splits["test"].values)
    assert not np.array_equal(test.values, plain.values)
    assert list(test.contents()) != list(plain.contents())


def test_every_unusable_image_is_named_before_any_work(folder, monkeypatch):
    Image.fromarray(RANDOM.integers(0, 256, (99, 99, 3), np.uint8)).save(
        cut := folder / "cat/cut.jpg"
    )
    cut.write_bytes(cut.read_bytes()[:3000])
    (folder / "train/empty.png").touch()
    message = refusal(folder)
    assert f"cannot read {cut} (image file is truncated" in message
    assert message.endswith("Nor can 1 more be used: train/empty.png")
    Image.new("L", (1, 300)).save(cut)
    assert "cut.jpg is over 200 times as long as wide" in refusal(folder)
    monkeypatch.setattr(pictures, "MOST_PIXELS", 1000)
    assert "0.png has over 1,000 pixels" in refusal(folder)


def test_folders_that_make_no_classes_are_refused(tmp_path):
    assert "only one class, 'cat'" in refusal(class_folders(tmp_path / "a", ["cat"], 5))
    assert "holds no folders of classes" in refusal(tmp_path / "a/cat")
    assert "no folders of classes" in refusal(class_folders(tmp_path / "b", ["train", "test"], 5))
    class_folders(tmp_path / "a", ["dog"], 2, seed=1)
    assert "the class 'dog' is too small to split" in refusal(tmp_path / "a")


def test_a_data_set_of_images_is_read_like_its_files(tmp_path, monkeypatch):
    monkeypatch.setattr(places, "user_cache_path", lambda name: tmp_path / "cache")
    square = PIXELS[:, :6]
    features = datasets.Features(
        {"img": datasets.Image(), "y": datasets.ClassLabel(names=["b", "a"])}
    )
    rows = {"img": list(map(Image.fromarray, square)), "y": LABELS}
    datasets.Dataset.from_dict(rows, features).to_parquet(tmp_path / "a.parquet")
    dataset = read(tmp_path / "a.parquet")
    assert dataset.classes == ("b", "a")
    assert np.array_equal(by_id(dataset).values, square.transpose(0, 3, 1, 2))
    assert np.array_equal(by_id(dataset).labels, LABELS)


@pytest.mark.parametrize(
    "arrays",
    [
        {"x": PIXELS, "y": LABELS},
        {"X": PIXELS.transpose(0, 3, 1, 2), "Y": LABELS.astype(float)},
        {"images": PIXELS / 255, "labels": np.eye(2)[LABELS]},
        {"data": PIXELS.astype(np.uint16) * 257, "target": LABELS.astype(str)},
        {"train_images": PIXELS.astype(int), "train_labels": LABELS[:, None]},
    ],
)
def test_arrays_of_images_give_the_same_pixels(tmp_path, arrays):
    np.savez(tmp_path / "a.npz", **arrays)
    dataset = read(tmp_path / "a.npz")
    assert dataset.classes == ("0", "1")
    assert np.array_equal(by_id(dataset).values, PIXELS.transpose(0, 3, 1, 2))
    assert np.array_equal(by_id(dataset).labels, LABELS)


def test_features_keep_their_values_and_may_name_their_classes(tmp_path):
    features = RANDOM.normal(0, 300, (24, 5))
    for name, array in {
        "features": features,
        "labels": LABELS,
        "class_names": ["z", "a"],
        "ids": LABELS,
    }.items():
        np.save(tmp_path / name, array)
    read(tmp_path, "features").save(tmp_path / ".splits")
    dataset = Dataset.load(tmp_path / ".splits")
    assert (dataset.inputs, dataset.classes) == ("features", ("z", "a"))
    assert np.array_equal(by_id(dataset).values, features.astype(np.float32))
    assert dataset.notes == ("Skipped, as neither inputs nor labels, by its name: 1 ('ids').",)
    assert "holds features; write source: features" in refusal(tmp_path, "--source", "images")


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"x": PIXELS}, "holds x; it needs inputs and labels named x and y"),
        ({"x": PIXELS, "y": LABELS[1:]}, "x has 24 rows and y 23"),
        ({"x": PIXELS / 127 - 1, "y": LABELS}, "x holds no pixels: its values run from -1 to"),
        (
            {"x": np.where(np.arange(24) == 7, np.nan, 1)[:, None], "y": LABELS},
            "x[7] is not finite",
        ),
        (
            {"x": PIXELS, "y": np.where(np.arange(24) == 5, np.nan, LABELS)},
            "y: row 5 should have one label",
        ),
        ({"x": PIXELS, "y": LABELS.astype(object)}, "pickled objects are never loaded"),
        ({"x": np.zeros((24, 1, 5000), np.uint8), "y": LABELS}, "a side of over 4096 pixels"),
        ({"x": PIXELS, "images": PIXELS, "y": LABELS}, "holds both x and images"),
    ],
)
def test_bad_arrays_get_one_line(tmp_path, arrays, message):
    np.savez(tmp_path / "a.npz", **arrays)
    assert message in refusal(tmp_path / "a.npz")
