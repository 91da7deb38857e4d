import gzip
import json
import os
import pickle
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import timm
import torch
from PIL import Image
from timm.models import save_for_hf
from torchvision.transforms import functional as T

from svib.bench import inputs, race, text_attacks
from svib.bench.case import ALONE, Settings
from svib.bench.catalogue import CASES, Size
from svib.bench.models import DEFAULT_GRID, PAPER_GRID, spread
from svib.cli.main import main
from svib.core.errors import UserError
from svib.data.decoding import CropSettings
from svib.data.image_files import ImageFiles
from svib.training.loop import BankSizer

pytestmark = pytest.mark.slow
SIZES = {
    "pwws": Size(5, 2, 0, 2),
    "deepwordbug": Size(5, 2, 0, 2),
    "fgs": Size(5, 4),
    "pgd": Size(5, 4, 3),
    "cw": Size(2, 2, 4),
    "train_imdb": Size(3, 0, 6),
    "extract_images": Size(0, 5),
    "extract_text": Size(0, 5),
    "miro_step": Size(0, 2, 2),
    "miro_step_text": Size(0, 2, 2),
}


@pytest.fixture(scope="module")
def settings(tmp_path_factory, tuned_bert, reviews, digits):
    folder = tmp_path_factory.mktemp("bench")
    tuned_bert[0].model.save_pretrained(folder / "bert")
    tuned_bert[0].tokenize.inner.save_pretrained(folder / "bert")
    torch.manual_seed(0)
    resnet = timm.create_model("test_resnet", zero_init_last=False)
    save_for_hf(resnet, folder / "resnet", safe_serialization=True)
    with gzip.open(folder / "texts.jsonl.gz", "wt") as file:
        for text, label in zip(reviews["test"].values[:200], reviews["test"].labels, strict=False):
            print(json.dumps({"text": text[:80], "label": int(label)}), file=file)
    pair = digits["train"][np.isin(digits["train"].labels, [0, 1])][:130]
    for row, (label, pixels) in enumerate(zip(pair.labels, pair.values, strict=True)):
        (folder / "images" / str(label)).mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels[0]).save(folder / "images" / str(label) / f"{row}.JPG")
    return Settings(
        folder,
        quick=True,
        rounds=1,
        images=folder / "images",
        texts=folder / "texts.jsonl.gz",
        image_model=str(folder / "resnet"),
        text_model=str(folder / "bert"),
    )


def laps(case, side):
    race._enter(case, side)
    return [race._lap(0)]


def spoiled(result):
    if isinstance(result, np.ndarray | tuple):
        return np.multiply(result, 1.1)
    return result.assign(prediction=result["label"] + (result["prediction"] == result["label"]))


@pytest.mark.parametrize("name", SIZES)
def test_a_case_agrees_with_its_peer_and_would_notice_if_not(settings, name):
    # As it reaches each side's process.
    case = pickle.loads(pickle.dumps(race.build(name, SIZES[name], settings)))
    ours, theirs = laps(case, race.OURS), laps(case, case.peers[0])
    row = json.loads(json.dumps(race.summary(case, case.peers[0], ours, theirs)))
    assert row["agree"], row["agreement"]
    assert row["ratio"] == pytest.approx(theirs[0].seconds / ours[0].seconds)
    assert row["target"] == CASES[name].target
    assert ours[0].floor > 0
    mine, other = ours[0].result, theirs[0].result
    if name in ("pgd", "cw"):  # Ours may be stronger, but not weaker.
        mine, other = mine.assign(prediction=mine["label"]), other.assign(prediction=0)
    else:
        mine = spoiled(mine)
    assert not case.compare([mine], [other]).holds


def test_without_textattack_the_stand_in_is_named_and_has_no_target(settings, monkeypatch):
    monkeypatch.setitem(sys.modules, "textattack", None)
    monkeypatch.setattr(text_attacks, "import_textattack", None)
    case = race.build("pwws", SIZES["pwws"], settings)
    row = race.summary(case, *case.peers, laps(case, race.OURS), laps(case, *case.peers))
    assert (row["peer"], row["target"], row["agree"]) == (ALONE, None, True)


def test_the_peer_is_scaled_by_the_attacks_that_it_did_not_make(settings):
    case = race.build("fgs", Size(5, 4), settings)
    case.right[:, case.rows(0)] = np.tri(5, 4, -1)[[4, 3, 0, 2, 1]]
    assert case.peer_heads(0) == [3]
    assert case.peer("torchattacks")(0).scale == 10 / 2


def test_the_command_prints_a_table_and_writes_json(settings, tmp_path):
    options = ["--texts", settings.texts, "--text-model", settings.text_model]
    command = ["svib", "bench", "extract_text", "--quick", *options, "--out", tmp_path / "out.json"]
    done = subprocess.run([sys.executable, "-m", *command], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    (row,) = json.loads((tmp_path / "out.json").read_text())
    assert (row["case"], row["peer"], row["agree"]) == ("extract_text", "plain loop", True)
    assert row["ratio_low"] <= row["ratio"] <= row["ratio_high"]
    assert f"| {row['ratio']:.2f} (" in done.stdout


def test_help_imports_no_library():
    command = [sys.executable, "-X", "importtime", "-m", "svib", "bench", "--help"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert "train_imagenet" in done.stdout
    assert not {"torch", "numpy", "pandas", "pydantic"} & set(done.stderr.split())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["pwss"], "did you mean pwws"),
        (["--rounds", "0"], "at least 1"),
        (["--out", f"{os.devnull}/x.json"], "folder that exists"),
        (["--texts", "absent.jsonl"], "cannot read absent.jsonl"),
        (["--images", "absent"], "absent has 0 classes"),
        (["--random-weights", "--text-model", "x"], "do not name one"),
    ],
)
def test_bad_options_get_one_line(arguments, message):
    with pytest.raises(SystemExit, match=message):
        main(["bench", *arguments])


def test_texts_are_read_as_people_save_them(settings, tmp_path):
    def read(content):
        (tmp_path / "texts.jsonl").write_text(content)
        examples = inputs.texts(replace(settings, texts=tmp_path / "texts.jsonl"))
        return dict(zip(examples.values, examples.labels, strict=True))

    lines = '\ufeff{"Text": "NA", "Label": "bad"}\r\n\r\n{"Text": "12", "Label": "good"}\r\n'
    assert read(lines) == {"NA": 0, "12": 1}
    with pytest.raises(UserError, match="row 2 should have one label"):
        read('{"text": "a", "label": 0}\n{"text": "b"}')


@pytest.mark.parametrize(("grid", "count"), [(DEFAULT_GRID, 10), (PAPER_GRID, 140)])
def test_a_part_of_the_grid_has_every_objective_and_seed(grid, count):
    heads = spread(grid, count)
    assert len({head.name for head in heads}) == count
    assert len({head.objective for head in heads}) == 4
    assert len({head.seed for head in heads}) == 5


def test_crops_are_torchvisions_and_in_order(tmp_path):
    random = np.random.default_rng(0)
    paths = [tmp_path / f"{row}.png" for row in range(23)]
    for path in paths:
        Image.fromarray(random.integers(0, 256, (*random.integers(9, 80, 2), 3), np.uint8)).save(
            path
        )
    expected = [T.pil_to_tensor(T.center_crop(T.resize(Image.open(p), 31), 31)) for p in paths]
    photos = ImageFiles("", np.array(paths), CropSettings(31))
    assert np.array_equal(np.concatenate(list(photos.batches(5))), np.stack(expected))
    paths[7].write_text("not an image")
    with pytest.raises(UserError, match=r"7\.png"):
        list(photos.batches(5))


@pytest.mark.parametrize(("seconds", "kept"), [((2, 1), 1), ((1, 2), 0)])
def test_the_faster_size_of_bank_is_kept(seconds, kept):
    sizer, tried = BankSizer(10**6, torch.device("cpu")), []
    for each in seconds:
        tried.append(sizer.capacity)
        sizer.record(each)
    assert tried[0] < tried[1]
    assert sizer.capacity == tried[kept]
