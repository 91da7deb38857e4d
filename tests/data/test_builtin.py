"""ImageNet, IMDB and MNIST, in each form that users have them in."""

import gzip
import json
import shutil
from io import BytesIO

import layouts
import numpy as np
import pandas as pd
import pytest
from PIL import Image
from timm.data import ImageNetInfo

from svib.core.errors import UserError
from svib.data.config import DataConfig
from svib.data.examples import Dataset
from svib.data.prepare import prepare
from svib.data.sources import SOURCES

pytestmark = pytest.mark.slow
REVIEWS = [
    (0, "NA"),
    (1, 'Fine; "very" fine,\nreally'),
    (0, "Dull.<br /><br />Très dull"),
    (1, "12"),
]
READ = [(0, "NA"), (1, 'Fine; "very" fine,\nreally'), (0, "Dull. Très dull"), (1, "12")]
TABLE = pd.DataFrame(REVIEWS, columns=["label", "text"])


def config(source, path, **changes):
    given = {"train": "all", "val": 3, "test": "all", "path": path and str(path)}
    return DataConfig(source=source, **given | changes)


def read(source, path):
    return SOURCES[source].read(config(source, path))


def pairs(examples):
    return sorted(zip(examples.labels, examples.values, strict=True))


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """The files that the hub holds."""
    files = {}

    def download(name, file, repo_type, revision):
        if (name, file) not in files:
            raise ConnectionError("no network")
        files[name, file].to_parquet(path := tmp_path / file.replace("/", "-"))
        return path

    monkeypatch.setattr("svib.data.locations.hf_hub_download", download)
    return files


@pytest.mark.parametrize("layout", ["folders", "devkit", "packed devkit", "kaggle"])
def test_some_synsets_get_their_imagenet_classes(tmp_path, layout):
    root = layouts.imagenet(tmp_path / "my ImageNet é", layout)
    for folder in [path for path in root.rglob("*") if path.is_dir()]:
        (folder / ".DS_Store").write_text("")
    corpus, info = read("imagenet", root), ImageNetInfo()
    assert corpus.classes == tuple(d.split(",")[0] for d in info.label_descriptions())
    for part, count in ((corpus.pool, 18), (corpus.test, 6)):
        # Each synset's images have a colour of their own.
        colours = np.asarray(part.values).mean((2, 3)).argmax(1)
        assert [info.label_names()[n] for n in part.labels] == [
            [*layouts.SYNSETS][c] for c in colours
        ]
        assert part.values.shape == (count, 3, 299, 299)


def test_validation_images_of_other_synsets_are_left_out_and_counted(tmp_path):
    root = layouts.imagenet(tmp_path, "devkit")
    shutil.rmtree(root / "train/n02102040")
    dataset, _ = prepare(config("imagenet", root, val=2), "data")
    assert set(dataset.splits["test"].labels) == {0, 574}
    assert "without training images: 2 (" in dataset.notes[0]


def test_photos_are_not_copied_and_a_changed_one_is_refused(tmp_path):
    root = layouts.imagenet(tmp_path / "images")
    shutil.copy(next(root.glob("val/n01440764/*")), root / "train/n01440764/leak.jpg")
    dataset, dropped = prepare(config("imagenet", root, size=32), "data")
    assert dropped == 1
    dataset.save(tmp_path / "splits")
    assert {path.suffix for path in (tmp_path / "splits").iterdir()} == {".json", ".parquet"}
    test = Dataset.load(tmp_path / "splits").splits["test"]
    assert np.array_equal(test.values, dataset.splits["test"].values)
    Image.new("RGB", (50, 50)).save(root / test.values.files[1])
    with pytest.raises(UserError, match="has changed or gone"):
        test.loaded()
    again = prepare(config("imagenet", root, size=32), "data")[0].splits["test"]
    assert list(again.contents() != test.contents()).count(True) == 1


def test_a_relative_path_is_the_main_workspaces(tmp_path, monkeypatch):
    layouts.imagenet(tmp_path / "images")
    monkeypatch.setenv("DVC_ROOT", str(tmp_path))
    assert len(read("imagenet", "images").test.loaded()) == 6


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (shutil.rmtree, "does not exist; download ILSVRC 2012 from https://image-net.org"),
        (lambda root: shutil.rmtree(root / "val"), "has no folder val; download"),
        (lambda root: shutil.rmtree(root / layouts.DEVKIT), "lacks their labels; put ILSVRC"),
        (lambda root: (root / "train/cats").mkdir(), "cats is not a synset"),
        (lambda root: (root / "train/n01443537.tar").touch(), "is still packed"),
        (lambda root: (root / "val/cat.jpg").touch(), "cat.jpg is not one of the validation"),
        (lambda root: (root / "train/n01440764/0.JPEG").touch(), r"cannot read .*0\.JPEG"),
        (lambda root: next(root.rglob("meta.mat")).write_text("x"), "download it again"),
    ],
)
def test_a_faulty_imagenet_stops_with_its_cure(tmp_path, damage, message):
    damage(root := layouts.imagenet(tmp_path / "images", "devkit"))
    with pytest.raises(UserError, match=message):
        prepare(config("imagenet", root), "data")


def test_imdb_is_the_same_from_a_folder_the_hub_and_a_file(tmp_path, hub):
    layouts.acl_imdb(tmp_path / "aclImdb", REVIEWS[:2], REVIEWS[2:])
    for split, rows in (("train", TABLE[:2]), ("test", TABLE[2:])):
        hub["stanfordnlp/imdb", f"plain_text/{split}-00000-of-00001.parquet"] = rows
    TABLE.assign(split=["train"] * 2 + ["Test"] * 2)[::-1].to_csv(tmp_path / "all.csv")
    for path in (tmp_path / "aclImdb", tmp_path, None, tmp_path / "all.csv"):
        corpus = read("imdb", path)
        assert (pairs(corpus.pool), pairs(corpus.test)) == (READ[:2], READ[2:])


def lines(table):
    return "".join(json.dumps(row) + "\n" for row in table.to_dict("records"))


KAGGLE = pd.DataFrame({"Review": TABLE["text"], "Sentiment": ["negative", "Positive"] * 2})
FILES = {
    "a.jsonl.gz": gzip.compress(lines(TABLE).encode()),
    "a.JSONL": ("\ufeff" + lines(TABLE).replace("\n", "\r\n\r\n")).encode(),
    "a.parquet": TABLE.to_parquet(),
    "a.csv": KAGGLE.to_csv(index=False).encode(),
    "b.csv": ("\ufeffMy reviews\n\n" + TABLE.to_csv(sep=";") + ";;\n\n")
    .replace("\n", "\r\n")
    .encode(),
    "a.tsv": TABLE.astype({"label": float}).to_csv(sep="\t", index=False).encode(),
}


@pytest.mark.parametrize("name", FILES)
def test_a_table_is_read_however_it_was_saved(tmp_path, name):
    (tmp_path / name).write_bytes(FILES[name])
    corpus = read("imdb", tmp_path / name)
    assert (pairs(corpus.pool), corpus.test) == (sorted(READ), None)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"text,label\ngood,1\nbad,7\n", "row 3 has the label '7'"),
        (b"text,label\ngood,1\n\n,0\n", "row 4 should have one text"),
        (b"text,label\ngood, very,1\n", "row 2 has more cells"),
        (b'text,label\n"good,1\nbad,0\n', "cannot read"),
        (b"words,label\ngood,1\n", "has no column text, only 'words', 'label'"),
        (b"text,label\n", "has no rows"),
        (b"text,label\ntr\xe8s,1\n", "is not UTF-8"),
        (b"text,label\na,1\nb,1\nc,1\n", "only one class"),
    ],
)
def test_a_faulty_table_is_refused_by_row(tmp_path, content, message):
    (tmp_path / "a.csv").write_bytes(content)
    with pytest.raises(UserError, match=message):
        prepare(config("imdb", tmp_path / "a.csv"), "data")


def test_mnist_is_the_same_from_a_file_and_the_hub(tmp_path, hub, digits):
    def png(pixels):
        Image.fromarray(pixels[0]).save(file := BytesIO(), "PNG")
        return {"bytes": file.getvalue(), "path": None}

    parts = {"train": digits["train"][:20], "test": digits["test"][:10]}
    for split, part in parts.items():
        table = pd.DataFrame({"image": map(png, part.values), "label": part.labels})
        hub["ylecun/mnist", f"mnist/{split}-00000-of-00001.parquet"] = table
    for path in (layouts.mnist(tmp_path / "mnist.npz", **parts), None):
        corpus = read("mnist", path)
        for found, part in zip((corpus.pool, corpus.test), parts.values(), strict=True):
            assert np.array_equal(found.values, part.values)
            assert np.array_equal(found.labels, part.labels)


@pytest.mark.parametrize(
    ("source", "cure"), [("imdb", "aclImdb_v1.tar.gz"), ("mnist", "mnist.npz")]
)
@pytest.mark.parametrize("path", [None, "absent"])
def test_missing_data_says_how_to_get_it(hub, source, cure, path):
    with pytest.raises(UserError, match=f"https://.*{cure}"):
        read(source, path)


def test_scaled_digits_are_not_taken_for_pixels(tmp_path):
    x, y = np.ones((4, 28, 28)) / 2, np.arange(4)
    np.savez(tmp_path / "a.npz", x_train=x, x_test=x, y_train=y, y_test=y)
    with pytest.raises(UserError, match="uint8"):
        read("mnist", tmp_path / "a.npz")


def official_reviews(path):
    """60 reviews to train on and 40 to test, of which the first three are copies."""
    rows = [(n % 2, f"review {n}", "train" if n < 60 else "test") for n in range(100)]
    rows[62] = rows[64] = rows[60]
    pd.DataFrame(rows, columns=["label", "text", "split"]).to_csv(path)
    return path


@pytest.mark.parametrize(("val", "test", "sizes"), [(10, "all", 30), (0.25, 20, 20), (10, 30, 30)])
def test_imdb_selects_on_reviews_that_the_backbone_never_saw(tmp_path, val, test, sizes):
    path = official_reviews(tmp_path / "a.csv")
    splits = prepare(config("imdb", path, val=val, test=test), "data")[0].splits
    assert sorted(splits["train"].ids) == list(range(60))
    assert min(*splits["val"].ids, *splits["test"].ids) >= 60
    assert not set(splits["val"].values) & set(splits["test"].values)
    assert (len(splits["val"]), len(splits["test"])) == (10 if val == 10 else 9, sizes)
    assert abs(splits["val"].labels.mean() - 0.5) <= 0.1


def test_imagenet_does_too_unless_it_is_told_to_keep_every_test_image(tmp_path):
    root = layouts.imagenet(tmp_path, val=3)

    def folders(**keys):
        splits = prepare(config("imagenet", root, size=32, **keys), "data")[0].splits
        return {n: [file.split("/")[0] for file in part.values.files] for n, part in splits.items()}

    assert folders() == {"train": ["train"] * 18, "val": ["val"] * 3, "test": ["val"] * 6}
    whole = {"train": ["train"] * 15, "val": ["train"] * 3, "test": ["val"] * 9}
    assert folders(val_from="train") == whole


def test_too_few_test_examples_to_share_are_refused(tmp_path):
    path = official_reviews(tmp_path / "a.csv")
    for sizes in ({"val": 38}, {"val": 10, "test": 31}):
        with pytest.raises(UserError, match="val and test share the 40 official test examples"):
            prepare(config("imdb", path, **sizes), "data")
    pd.read_csv(path).drop(columns="split").to_csv(path)
    with pytest.raises(UserError, match="val_from: the data has no test split"):
        prepare(config("imdb", path, val_from="test"), "data")
