"""Well-known data sets in the layouts that their authors publish, with contents of our own."""

import json
from collections import Counter

import numpy as np
import pytest
from builders import inspected, refusal
from saving import contents, delimited, packed, picture, saved

pytestmark = pytest.mark.usefixtures("own_cache")

SIZES = {"train": 12, "dev": 6, "test": 4}


def text(split, number):
    """Some start or end with a quotation mark, as in the GLUE files."""
    return (
        ['"Well', "Then", '"Yes" and', "Maybe"][number % 4]
        + f" {split} {number}"
        + '"' * (number % 5 == 4)
    )


def counts(path, **keys):
    return Counter((split, label) for split, label, _ in contents(path, **keys))


def even(classes, **sizes):
    return {(split, name): size for split, size in sizes.items() for name in classes}


def test_sms_spam(tmp_path):
    rows = [(["ham", "spam"][n % 2], text("sms, £1,", n)) for n in range(20)]
    saved(tmp_path, "sms/SMSSpamCollection", delimited(rows))
    saved(tmp_path, "sms/readme", "About it")
    assert contents(packed(tmp_path / "sms")) == sorted(("train", *row) for row in rows)


def test_qnli_and_sst(tmp_path):
    for split, size in SIZES.items():
        width = 3 if split == "test" else 4
        rows = [
            (n, f"Why {n}?", text(split, n), ["entailment", "not_entailment"][n % 2])
            for n in range(size)
        ]
        header = ("index", "question", "sentence", "label")
        saved(tmp_path, f"QNLI/{split}.tsv", delimited(row[:width] for row in [header, *rows]))
        rows = [("index", "sentence"), *((n, text(split, n)) for n in range(size))]
        labelled = [("sentence", "label"), *((text(split, n), n % 2) for n in range(size))]
        saved(tmp_path, f"SST-2/{split}.tsv", delimited(rows if split == "test" else labelled))
    for name in ("README", "dictionary", "datasetSplit"):
        saved(tmp_path, f"SST-2/original/{name}.txt", "a|1\n")
    found = contents(packed(tmp_path / "QNLI"))
    assert len(found) == 18
    assert ("test", "entailment", ("Why 4?", '"Well dev 4"')) in found
    assert counts(packed(tmp_path / "SST-2")) == even("01", train=6, test=3)


def test_cola(tmp_path):
    for split, size in SIZES.items():
        rows = [("gj04", n % 2, "*" * (n % 2 == 0), text(split, n)) for n in range(size)]
        if split == "test":
            rows = [("index", "sentence"), *((n, row[3]) for n, row in enumerate(rows))]
        saved(tmp_path, f"CoLA/{split}.tsv", delimited(rows))
        saved(tmp_path, f"CoLA/original/raw/in_domain_{split}.tsv", delimited(rows))
    assert "has no header, and starts with 1: 'gj04', 2: '0'" in refusal(tmp_path)
    assert counts(tmp_path, label=2, text=4) == even("01", train=6, test=3)


def test_ag_news(tmp_path):
    for split, size in {"train": 16, "test": 4}.items():
        rows = (f'"{1 + n % 4}","Title {split} {n}","It said ""no"", {n}"\n' for n in range(size))
        saved(tmp_path, f"ag_news_csv/{split}.csv", "".join(rows))
    saved(tmp_path, "ag_news_csv/classes.txt", "World\nSports\nBusiness\nSci/Tech\n")
    saved(tmp_path, "ag_news_csv/readme.txt", "About it")
    archive = packed(tmp_path / "ag_news_csv", "gztar")
    assert f"{archive}/ag_news_csv/train.csv has no header" in refusal(archive)
    found = contents(archive, label=1, text=[2, 3])
    assert (len(found), found[0]) == (20, ("test", "1", ("Title test 0", 'It said "no", 0')))
    skipped = inspected(archive, "--label", "1", "--text", "3")["skipped"]
    assert "a further column of text" in {entry["name"]: entry["reason"] for entry in skipped}["2"]


def test_mrpc(tmp_path):
    for split in ("train", "test"):
        rows = [(n % 2, n, n + 50, text(split, n), text("so", n + 1)) for n in range(8)]
        header = ("\ufeffQuality", "#1 ID", "#2 ID", "#1 String", "#2 String")
        saved(tmp_path, f"msr_paraphrase_{split}.txt", delimited([header, *rows]))
    assert counts(tmp_path) == even("01", train=4, test=4)
    assert ("test", "0", ('"Well test 0', "Then so 1")) in contents(tmp_path)


def test_snli(tmp_path):
    classes = ["contradiction", "entailment", "neutral"]
    for split in SIZES:
        rows = [
            {"annotator_labels": [name], "captionID": f"{split}{n // 2}.jpg#4", "gold_label": name}
            | {"sentence1": f"A {split} scene {n // 2}", "sentence2": f"Guess {n}"}
            for n, name in enumerate([*classes * 4, "-"])
        ]
        saved(tmp_path, f"snli_1.0/snli_1.0_{split}.jsonl", "\n".join(map(json.dumps, rows)))
        saved(
            tmp_path, f"snli_1.0/snli_1.0_{split}.txt", "gold_label\tsentence1\nneutral\tThe same"
        )
    assert "row 13 has the label '-', which may mean none; leave such rows out" in refusal(tmp_path)
    assert counts(tmp_path, skip_label="-") == even(classes, train=4, val=4, test=4)


def test_go_emotions(tmp_path):
    rows = [(text("a", n), ["27", "2", "8,20", "8", "20"][n % 5], f"ee{n}") for n in range(20)]
    message = refusal(saved(tmp_path, "train.tsv", delimited(rows)), "--text", "1", "--label", "2")
    assert "row 3 has the list of labels '8,20', and multi-label data is not supported" in message


def test_twenty_newsgroups(tmp_path):
    classes = ["alt.atheism", "sci.space"]
    for split, name, n in ((s, c, n) for s in ("train", "test") for c in classes for n in range(3)):
        saved(
            tmp_path,
            f"20news-bydate-{split}/{name}/{49960 + n}",
            f"From: é {split} {name} {n}".encode("latin-1"),
        )
    assert "is not UTF-8; name its encoding in --encoding" in refusal(tmp_path)
    assert counts(tmp_path, encoding="latin-1") == even(classes, train=3, test=3)


def test_tiny_imagenet(tmp_path):
    classes = ["n01443537", "n01629819"]
    for name in classes:
        files = [f"{name}_{n}.JPEG" for n in range(4)]
        for file in files:
            picture(tmp_path / "train" / name / "images" / file)
        saved(
            tmp_path, f"train/{name}/{name}_boxes.txt", delimited((f, 0, 0, 63, 63) for f in files)
        )
    for n in range(4):
        (
            picture(tmp_path / f"val/images/val_{n}.JPEG"),
            picture(tmp_path / f"test/images/test_{n}.JPEG"),
        )
    saved(
        tmp_path,
        "val/val_annotations.txt",
        delimited((f"val_{n}.JPEG", classes[n % 2], 0, n, 44, 62) for n in range(4)),
    )
    saved(tmp_path, "words.txt", delimited((name, "a fish, a newt") for name in classes))
    assert counts(tmp_path) == even(classes, train=4, test=2)
    assert ("test", classes[1], "val_3.JPEG") in contents(tmp_path, by_name=True)


def test_cub(tmp_path):
    classes = ["001.Black_Bird", "002.White_Bird"]
    files = dict(
        enumerate((f"{name}/Bird_{name[:3]}_{n}.jpg" for name in classes for n in range(6)), 1)
    )
    for file in files.values():
        picture(tmp_path / "CUB_200_2011/images" / file)
    for name, rows in {
        "images": files.items(),
        "image_class_labels": ((n, 1 + (n > 6)) for n in files),
        "train_test_split": ((n, int(n % 3 > 0)) for n in files),
        "classes": enumerate(classes, 1),
        "bounding_boxes": ((n, 6.0, 2.0, 3.0, 4.0) for n in files),
    }.items():
        saved(tmp_path, f"CUB_200_2011/{name}.txt", delimited(rows, " "))
    assert counts(tmp_path) == even(classes, train=4, test=2)
    assert ("test", classes[0], "Bird_001_2.jpg") in contents(tmp_path, by_name=True)


def test_food_101(tmp_path):
    classes = ["apple_pie", "ramen"]
    for split, numbers in {"train": range(4), "test": range(4, 6)}.items():
        names = {name: [f"{name}/{1000 * len(name) + n}" for n in numbers] for name in classes}
        for name in (name for own in names.values() for name in own):
            picture(tmp_path / f"food-101/images/{name}.jpg")
        saved(
            tmp_path,
            f"food-101/meta/{split}.txt",
            "".join(f"{n}\n" for own in names.values() for n in own),
        )
        saved(tmp_path, f"food-101/meta/{split}.json", json.dumps(names))
    saved(tmp_path, "food-101/meta/classes.txt", "\n".join(classes))
    assert counts(tmp_path) == even(classes, train=4, test=2)


def test_oxford_pets(tmp_path):
    rows = [
        (f"{name}_{n}", number, number, 1)
        for n in range(6)
        for number, name in ((1, "Bengal"), (2, "pug"))
    ]
    for name, *_ in rows:
        (
            picture(tmp_path / f"images/{name}.jpg"),
            picture(tmp_path / f"annotations/trimaps/{name}.png"),
        )
    for name, part in {
        "trainval": rows[:8],
        "test": rows[8:],
        "list": [["#Image CLASS-ID"], *rows],
    }.items():
        saved(tmp_path, f"annotations/{name}.txt", delimited(part, " "))
    assert "name its columns by number, as in --label" in refusal(tmp_path)
    assert counts(tmp_path, label=2) == even("12", train=4, test=2)
    assert all(file.endswith(".jpg") for *_, file in contents(tmp_path, by_name=True, label=2))


def test_gtsrb(tmp_path):
    header = ("Filename", "Width", "Height", "Roi.X1", "Roi.Y1", "Roi.X2", "Roi.Y2", "ClassId")
    for number in range(2):
        files = [f"{track:05}_{n:05}.ppm" for track in range(3) for n in range(2)]
        for file in files:
            picture(tmp_path / f"GTSRB/Final_Training/Images/{number:05}/{file}")
        rows = [header, *((file, 8, 8, 1, 1, 7, 7, number) for file in files)]
        saved(
            tmp_path,
            f"GTSRB/Final_Training/Images/{number:05}/GT-{number:05}.csv",
            delimited(rows, ";"),
        )
    rows = [header, *((f"{n:05}.ppm", 8, 8, 1, 1, 7, 7, n % 2) for n in range(4))]
    for file, *_ in rows[1:]:
        picture(tmp_path / f"GTSRB/Final_Test/Images/{file}")
    saved(
        tmp_path,
        "GTSRB/Final_Test/Images/GT-final_test.test.csv",
        delimited((row[:-1] for row in rows), ";"),
    )
    saved(tmp_path, "GT-final_test.csv", delimited(rows, ";"))
    assert counts(tmp_path) == even(["00000", "00001"], train=6, test=2)
    assert ("test", "00001", "00003.ppm") in contents(tmp_path, by_name=True)


def test_dtd(tmp_path):
    files = [f"{name}/{name}_{n:04}.jpg" for n in range(6) for name in ("banded", "dotted")]
    for file in files:
        picture(tmp_path / "dtd/images" / file)
    for fold in (1, 2):
        for place, split in enumerate(("train", "val", "test")):
            saved(
                tmp_path,
                f"dtd/labels/{split}{fold}.txt",
                "\n".join(np.roll(files, 4 * (place + fold))[:4]),
            )
    assert "name the ones to read in --label-file" in refusal(tmp_path)
    assert counts(tmp_path, label_file="labels/*1.txt") == even(
        ["banded", "dotted"], train=2, val=2, test=2
    )


def test_fgvc_aircraft(tmp_path):
    classes = ["737-200", "Cessna 172"]
    for n in range(12):
        picture(tmp_path / f"data/images/{n:07}.jpg")
    for split, numbers in {"train": range(8), "test": range(8, 12)}.items():
        for level, names in {"variant": classes, "manufacturer": ["Boeing", "Cessna"]}.items():
            rows = ((f"{n:07}", names[n % 2]) for n in numbers)
            saved(tmp_path, f"data/images_{level}_{split}.txt", delimited(rows, " "))
    assert "name the ones to read in --label-file" in refusal(tmp_path)
    assert counts(tmp_path, label_file="images_variant_*") == even(classes, train=4, test=2)


def test_ham10000(tmp_path):
    rows = [("lesion_id", "image_id", "dx", "dx_type", "age", "sex", "localization")]
    for n in range(24):
        rows.append(
            (
                f"HAM_{n // 2}",
                f"ISIC_{n:07}",
                ["nv", "mel"][n // 12],
                "histo",
                80.0,
                "male",
                "scalp",
            )
        )
        picture(tmp_path / f"HAM10000_images_part_{1 + n % 2}/ISIC_{n:07}.jpg")
    saved(tmp_path, "HAM10000_metadata.csv", delimited(rows, ","))
    found = inspected(tmp_path, "--group", "lesion_id")
    assert found["classes"] == {"mel": 12, "nv": 12}
    assert found["splits"] == {split: 2 * count for split, count in found["groups"].items()}


def test_office_31_with_a_domain_held_out(tmp_path):
    for domain, name, n in (
        (d, c, n) for d in ("amazon", "dslr") for c in ("mug", "pen") for n in range(5)
    ):
        picture(tmp_path / domain / "images" / name / f"frame_{n:04}.jpg")
    found = inspected(tmp_path, "--held-out", "dslr")
    assert (found["classes"], found["splits"]["shifted"]) == ({"mug": 10, "pen": 10}, 10)
