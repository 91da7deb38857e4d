"""Groups and copies never cross splits, and groups are the unit of the intervals."""

import unicodedata

import numpy as np
import pandas as pd
import pytest
from builders import inspected, refusal
from PIL import Image
from saving import picture, saved
from scipy import stats
from scipy.ndimage import gaussian_filter

from svib.core.records import load_groups
from svib.data.config import DataConfig
from svib.data.examples import Dataset
from svib.data.prepare import prepare
from svib.evaluation.bootstrap import Bootstrap
from svib.evaluation.scores import Scores


def read(path, source="texts", **keys):
    return prepare(DataConfig(source=source, path=str(path), **keys), "data")[0]


def patients(seed, count=40):
    """Of unequal sizes. For odd seeds a patient has one label, and for even ones several."""
    random = np.random.default_rng(seed)
    patient = np.repeat(np.arange(count), random.integers(1, 12, count))
    label = patient % 3 if seed % 2 else random.integers(0, 3, len(patient))
    return pd.DataFrame(
        {"text": [f"scan {n}" for n in range(len(label))], "label": label, "patient": patient}
    )


@pytest.mark.parametrize("seed", range(20))
def test_a_group_stays_within_one_split(tmp_path, seed):
    table = patients(seed)
    keys = [{}, {"test": 50, "val": 30}, {"test": 0.3}, {"held_out": "b"}, {"val_from": "test"}][
        seed % 5
    ]
    table["domain"] = np.where(table.index % 50, "a", "b")
    if "val_from" in keys:
        table["split"] = np.where(table.index % 2 * (table["patient"] < 21), "test", "train")
    path = saved(tmp_path, "a.csv", table.to_csv())
    read(path, group="patient", seed=seed, **keys).save(tmp_path / "splits")
    splits = Dataset.load(tmp_path / "splits").splits
    by_text = table.set_index("text")["patient"]
    groups = [set(by_text[part.values]) for part in splits.values()]
    assert sum(map(len, groups)) == len(set().union(*groups))
    assert all(len(set(splits[name].labels)) == 3 for name in ("train", "val", "test"))
    assert load_groups(tmp_path / "splits")[splits["test"].ids].nunique() == len(groups[2])
    if not keys:
        assert sum(map(len, splits.values())) == len(table)
        assert 0.1 < len(splits["test"]) / len(table) < 0.33
    if keys.get("test") == 50:
        assert (len(splits["val"]), len(splits["test"])) == (30, 50)


def test_a_group_that_the_data_tests_on_leaves_its_training_split(tmp_path):
    table = patients(1).assign(split=lambda t: np.where(t.index < 40, "test", "train"))
    crossing = ((table["patient"] == table["patient"][39]) & (table["split"] == "train")).sum()
    found = inspected(saved(tmp_path, "a.csv", table.to_csv()), "--group", "patient")
    assert len(found["copies"]["of_tested_groups"]) == crossing > 0
    assert sum(found["splits"].values()) == len(table) - crossing


def test_too_few_groups_are_explained(tmp_path):
    path = saved(tmp_path, "a.csv", patients(1, 6).to_csv())
    assert "has 2 groups left, too few to be in train, val and test" in refusal(
        path, "--group", "patient"
    )


@pytest.mark.parametrize("group", ["folder", r"/p(\d+)/", "patients"])
def test_groups_come_from_paths_and_arrays(tmp_path, group):
    if group == "patients":
        np.savez(
            path := tmp_path / "a.npz",
            x=np.eye(30),
            y=np.arange(30) // 15,
            patients=np.arange(30) // 3,
        )
    else:
        for n in range(30):
            picture((path := tmp_path) / f"{'ab'[n // 15]}/p{n // 3}/{n}.png")
    found = inspected(path, "--group", group)
    assert found["groups"] == {"train": 6, "val": 2, "test": 2}
    assert found["splits"] == {"train": 18, "val": 6, "test": 6}


@pytest.mark.parametrize("count", [5, 40])
def test_an_interval_over_groups_is_the_t_interval_of_their_means(count):
    """However often each group's one outcome is repeated."""
    gaps = np.random.default_rng(count).normal(size=count)
    values = pd.DataFrame([gaps.repeat(20), np.zeros(20 * count)], ["a", "b"])
    groups = pd.Series(np.arange(count).repeat(20))
    expected = stats.ttest_1samp(gaps, 0).confidence_interval()
    found = Bootstrap(Scores(values), ["a", "b"], groups).interval(["a"], ["b"])
    assert found == pytest.approx(expected, abs=0.1 * np.ptp(expected))
    assert np.ptp(Bootstrap(Scores(values), ["a", "b"]).interval(["a"], ["b"])) < np.ptp(found) / 3


def test_a_text_in_another_unicode_form_is_a_copy(tmp_path):
    tested = ["Café crème", "final ＡＢＣ", "zero\u200bwidth", "한국어"]  # noqa: RUF001
    trained = [
        unicodedata.normalize("NFD", tested[0]),
        "ﬁnal abc",
        "zerowidth",
        unicodedata.normalize("NFD", tested[3]),
    ]
    for split, texts in {
        "test": tested,
        "train": trained + [f"cafe {n}" for n in range(8)],
    }.items():
        saved(
            tmp_path,
            f"{split}.csv",
            pd.DataFrame({"text": texts, "label": [0, 1] * (len(texts) // 2)}).to_csv(),
        )
    found = inspected(tmp_path)
    assert (found["in_train_and_test"], sum(found["splits"].values())) == (4, 12)


def test_an_array_that_ends_in_zeros_does_not_leak(tmp_path):
    x = np.c_[np.arange(1, 17), np.zeros(16)]
    np.savez(
        tmp_path / "a.npz", x_train=x, y_train=np.arange(16) % 2, x_test=x[:4], y_test=[0, 1] * 2
    )
    splits = read(tmp_path / "a.npz", "features").splits
    assert sorted(row[0] for name in ("train", "val") for row in splits[name].values) == [
        *range(5, 17)
    ]


def scene(seed):
    smooth = gaussian_filter(np.random.default_rng(seed).normal(size=(48, 64, 3)), (4, 4, 1))
    return (128 + 50 * smooth / smooth.std()).clip(0, 255).astype(np.uint8)


def test_a_saved_again_image_is_a_copy_and_a_similar_one_is_not(tmp_path):
    for n in range(16):
        (folder := tmp_path / "train" / "ab"[n % 2]).mkdir(parents=True, exist_ok=True)
        Image.fromarray(scene(n)).save(folder / f"{n}.{'png' if n < 4 else 'jpg'}", quality=92)
    tags = Image.Exif()
    tags[0x0112] = 6
    scratched, grainy = scene(2), scene(3) + np.random.default_rng(0).normal(0, 4, (48, 64, 3))
    scratched[20:22, 20:30] ^= 128
    for name, (image, options) in {
        "a/lossless.bmp": (Image.fromarray(scene(0)), {}),
        "b/turned.png": (Image.fromarray(np.rot90(scene(1))), {"exif": tags}),
        "a/lossy.jpg": (Image.fromarray(scene(0)), {"quality": 60}),
        "b/twice.jpg": (
            Image.open(tmp_path / "train/b/5.jpg"),
            {"quality": 75, "progressive": True},
        ),
        "a/scratched.jpg": (Image.fromarray(scratched), {}),
        "b/grainy.jpg": (Image.fromarray(grainy.clip(0, 255).astype(np.uint8)), {}),
    }.items():
        (tmp_path / "test" / name).parent.mkdir(parents=True, exist_ok=True)
        image.save(tmp_path / "test" / name, **options)
    leaked = {name.rpartition("/")[2] for name in inspected(tmp_path)["copies"]["leaked"]}
    assert leaked == {"lossless.bmp", "turned.png", "lossy.jpg", "twice.jpg"}
    splits = read(tmp_path, "images").splits
    trained = {int(file[8:-4]) for name in ("train", "val") for file in splits[name].values.files}
    assert trained == set(range(16)) - {0, 1, 5}
