"""What the user's labels, columns, folders and pixels mean, and what is asked when that is open."""

import errno
import gzip
import json
import os
import struct
import zipfile
import zlib

import datasets
import numpy as np
import pandas as pd
import pytest
from builders import inspected, refusal
from PIL import Image
from safetensors import SafetensorError
from saving import contents, corpus_at, delimited, noise, picture, saved

from svib.attacks.image.pgd import Pgd
from svib.attacks.image.torchattacks import Torchattacks
from svib.cli.main import main
from svib.core.errors import UserError, explained
from svib.core.section import validated
from svib.data.config import DataConfig
from svib.data.examples import Dataset
from svib.data.prepare import prepare
from svib.evaluation.measures import Measure, Threat

pytestmark = pytest.mark.usefixtures("own_cache")


def table_with(folder, labels, name="a.csv", **more):
    rows = {"text": [f"{name} note {n}" for n in range(6 * len(labels))], "label": labels * 6}
    return saved(folder, name, pd.DataFrame(rows | more).to_csv(index=False))


def printed(capsys, *arguments):
    main(["inspect", *map(str, arguments)])
    return capsys.readouterr().out


@pytest.mark.parametrize("ragged", [False, True])
def test_plain_quotation_marks_never_swallow_rows(tmp_path, ragged):
    rows = [[f"remark {n}", n % 2] for n in range(40)]
    rows[5][0], rows[30][0], rows[31][0] = '"never again', 'it is 15"', '"All of it"'
    rows[20] = rows[20][: 2 - ragged]
    path = saved(tmp_path, "a.tsv", delimited([["text", "label"], *rows]))
    if ragged:
        assert "row 22 should have one label" in refusal(path)
    else:
        assert contents(path) == sorted(("train", str(label), text) for text, label in rows)


def test_quotation_marks_that_could_be_either_are_asked_about(tmp_path):
    rows = [[f"remark {n}", n % 2] for n in range(20)]
    rows[5][0], rows[8][0] = '"never again', 'it is 15"'
    path = saved(tmp_path, "a.csv", delimited([["text", "label"], *rows], ","))
    assert "row 7 may enclose a cell, or be a plain character; say which with" in refusal(path)
    assert [inspected(path, "--quotes", way)["examples"] for way in ("plain", "csv")] == [20, 17]


@pytest.mark.parametrize(
    "labels",
    [
        *(
            ["[0]", "[1]", lists]
            for lists in ("[0, 1]", "[0 1]", "['a', 'b']", "[]", "(0, 1)", "{0,1}")
        ),
        *(["a", "b", f"a{between}b"] for between in (",", ", ", ";", "|", " ", "/", "+")),
        ["a,b", "b,c", "a,c"],
        ["a", "a|b", "a|c"],
        ["0", "1", "1,0"],
        ["wet warm", "warm wet"],
    ],
    ids=str,
)
def test_lists_of_labels_are_refused_unless_each_is_a_class(tmp_path, labels):
    assert "multi-label data is not supported" in refusal(path := table_with(tmp_path, labels))
    assert set(inspected(path, "--exact-labels")["classes"]) == set(labels)


@pytest.mark.parametrize(
    "labels",
    [
        ["spam", "not spam"],
        ["Sci/Tech", "World", "Food, drink"],
        ["red apple", "red pear", "green apple", "green pear"],
        ["(0, 5]", "(5, 9]"],
        ["sport|golf", "sport|polo", "art|film"],
        ["+", "-"],
    ],
    ids=str,
)
def test_names_that_only_look_like_lists_are_classes(tmp_path, labels):
    assert set(inspected(table_with(tmp_path, labels))["classes"]) == set(labels)


def test_lists_are_refused_in_every_form(tmp_path):
    lists = [[0], [1], [0, 1]] * 4
    table = pd.DataFrame({"text": [f"note {n}" for n in range(12)], "labels": lists})
    table.to_parquet(tmp_path / "a.parquet")
    datasets.Dataset.from_pandas(table).save_to_disk(tmp_path / "saved")
    np.savez(tmp_path / "a.npz", x=np.eye(12), y=[[0 in row, 1 in row] for row in lists])
    for n in range(6):
        picture(tmp_path / f"images/{n}.png")
    saved(
        tmp_path,
        "images/labels.csv",
        delimited([("file", "label"), *((f"{n % 6}.png", n % 4) for n in range(8))], ","),
    )
    for name in ("a.parquet", "saved", "a.npz", "images"):
        assert "multi-label data is not supported" in refusal(tmp_path / name)


def test_a_class_is_its_name_whatever_number_a_file_gives_it(tmp_path):
    table_with(tmp_path, [0, 1], "train.csv", label_text=["sad", "glad"] * 6)
    table_with(tmp_path, [0, 1], "test.csv", label_text=["glad", "sad"] * 6)
    assert corpus_at(tmp_path).classes == ("sad", "glad")
    assert ("test", "glad", "test.csv note 0") in contents(tmp_path)


def test_names_that_the_data_tells_apart_stay_apart(tmp_path, capsys):
    names, texts = ["a", "A", "crane", "crane"], [f"note {n}" for n in range(16)]
    expected = {"a": 4, "A": 4, "crane (2)": 4, "crane (3)": 4}
    kinds = datasets.Features(
        {"text": datasets.Value("string"), "y": datasets.ClassLabel(names=names[:2])}
    )
    datasets.Dataset.from_dict({"text": texts, "y": [0, 1] * 8}, kinds).save_to_disk(
        tmp_path / "saved"
    )
    np.savez(tmp_path / "a.npz", x=np.eye(16), y=np.arange(16) % 4, class_names=names)
    for name, n in ((name, n) for name in ("a", "A", "1", "1.0") for n in range(4)):
        picture(tmp_path / f"folders/{name}/{n}.png")
    assert inspected(tmp_path / "a.npz")["classes"] == expected
    assert inspected(tmp_path / "saved")["classes"] == {"a": 8, "A": 8}
    assert inspected(tmp_path / "folders")["classes"] == dict.fromkeys(["1", "1.0", "A", "a"], 4)
    merged = printed(capsys, table_with(tmp_path, ["a", "A", "b"]))
    assert "Read as one class (see --exact-labels): 'A', 'a'." in merged


def test_a_vague_name_ties_with_a_labels_type(tmp_path):
    cells = {"text": [f"note {n}" for n in range(12)], "stance": [0, 1] * 6, "topic": [*"abc"] * 4}
    part = datasets.Dataset.from_dict(cells).cast_column(
        "stance", datasets.ClassLabel(names=["no", "yes"])
    )
    part.save_to_disk(tmp_path / "vague")
    part.rename_column("topic", "sentiment").save_to_disk(tmp_path / "plain")
    assert "has both topic and stance; name the one with the labels" in refusal(tmp_path / "vague")
    assert list(inspected(tmp_path / "plain")["classes"]) == ["a", "b", "c"]


@pytest.mark.parametrize(
    ("more", "classes"),
    [
        ({"feature_names": [*"pq"]}, "01"),
        (
            {"file_names": [f"{n}.png" for n in range(12)], "names": [f"n{n}" for n in range(12)]},
            "01",
        ),
        ({"target_names": [*"qp"], "count": 12, "label": 3}, "qp"),
        ({"class_labels": [*"qp"]}, "qp"),
        ({"labels": [*"qp"]}, "qp"),
        ({"label_names": [*"qp"] * 6}, "qp"),
    ],
    ids=str,
)
def test_arrays_of_names_and_single_values_are_no_labels(tmp_path, more, classes):
    np.savez(tmp_path / "a.npz", x=np.arange(24).reshape(12, 2), y=np.arange(12) % 2, **more)
    corpus = corpus_at(tmp_path / "a.npz")
    assert (corpus.classes, list(corpus.pool.labels)) == (tuple(classes), [0, 1] * 6)


def test_a_column_of_splits_counts_inside_the_table_of_one(tmp_path):
    table_with(tmp_path, [0, 1], "train.csv", split=["train"] * 8 + ["val"] * 4)
    table_with(tmp_path, [0, 1], "test.csv")
    assert inspected(tmp_path)["splits"] == {"train": 8, "val": 4, "test": 12}
    table_with(tmp_path, [0, 1], "test.csv", split="train")
    assert "has the split train, in a table named test" in refusal(tmp_path)


def test_unlabelled_test_rows_of_one_table_are_skipped(tmp_path):
    rows = {"text": [f"note {n}" for n in range(14)], "label": [0, 1] * 6 + [None] * 2}
    table = pd.DataFrame(rows).assign(split=["train"] * 12 + ["test"] * 2)
    found = inspected(saved(tmp_path, "a.csv", table.to_csv()))
    assert (found["examples"], found["skipped"]) == (
        12,
        [{"name": "test", "reason": "a split without labels"}],
    )


def test_sheets_are_splits_or_are_asked_about(tmp_path):
    table = pd.read_csv(table_with(tmp_path, [0, 1]))
    for file, sheets in {"splits": ("Train", "Test"), "years": ("2020", "2021")}.items():
        with pd.ExcelWriter(tmp_path / f"{file}.xlsx") as book:
            pd.DataFrame({"About": ["It is ours"]}).to_excel(book, sheet_name="Notes")
            (
                table[:8].to_excel(book, sheet_name=sheets[0]),
                table[8:].to_excel(book, sheet_name=sheets[1]),
            )
    assert inspected(tmp_path / "splits.xlsx")["splits"] == {"train": 6, "val": 2, "test": 4}
    assert "has the sheets '2020', '2021'; name one in --subset" in refusal(tmp_path / "years.xlsx")
    assert inspected(tmp_path / "years.xlsx", "--subset", "2020")["examples"] == 8


def test_a_further_column_of_text_is_named_in_any_script(tmp_path, capsys):
    path = table_with(tmp_path, [0, 1], reply=["这是一个回答"] * 12, author=["kim"] * 12)
    said = printed(capsys, path)
    assert "a further column of text (name two in --text to read a pair): 1 ('reply')" in said
    assert "If the column 'author' names groups, --group" in said


def test_a_table_that_differs_from_the_folders_is_asked_about(tmp_path):
    rows = [(f"{['cat', 'dog'][n % 2]}/{n}.png", ["old", "young"][n // 6]) for n in range(12)]
    for file, _ in rows:
        picture(tmp_path / file)
    saved(tmp_path, "ages.csv", delimited([("file", "label"), *rows], ","))
    assert "add --label-file ages.csv for the first, or --level 1 for the" in refusal(tmp_path)
    assert list(inspected(tmp_path, "--label-file", "ages.csv")["classes"]) == ["old", "young"]
    assert list(inspected(tmp_path, "--level", "1")["classes"]) == ["cat", "dog"]


def test_images_and_rows_without_each_other_are_named(tmp_path):
    for n in range(9):
        picture(tmp_path / f"{n}.png")
    rows = [(f"{n}.png", n % 2) for n in range(1, 10)]
    saved(tmp_path, "metadata.csv", delimited([("file_name", "label"), *rows], ","))
    assert {entry["name"]: entry["reason"] for entry in inspected(tmp_path)["skipped"]} == {
        "0.png": "without a label, or in no list",
        "9.png": "listed in 'metadata.csv', but no such image",
    }


def test_masks_and_a_folder_of_unknowns_are_no_examples(tmp_path):
    for folder in (
        "train/a/images",
        "train/a/masks",
        "train/b/images",
        "train/b/masks",
        "test/unknown",
    ):
        for n in range(4):
            picture(tmp_path / folder / f"{n}.png")
    assert inspected(tmp_path)["classes"] == {"a": 4, "b": 4}


def test_domains_above_splits_are_asked_about(tmp_path):
    for folder in (f"{d}/{s}/{c}" for d in "xyz" for s in ("train", "test") for c in "ab"):
        for n in range(3):
            picture(tmp_path / folder / f"{n}.png")
    assert "either level may be the classes" in refusal(tmp_path)
    found = inspected(tmp_path, "--held-out", "z")
    assert (found["classes"], found["splits"]["test"]) == ({"a": 18, "b": 18}, 12)


def deep_colour_png(path, values):
    """Pillow writes none."""

    def chunk(kind, content):
        return (
            struct.pack(">I", len(content))
            + kind
            + content
            + struct.pack(">I", zlib.crc32(kind + content))
        )

    header = struct.pack(">IIBBBBB", *values.shape[1::-1], 16, 2, 0, 0, 0)
    rows = b"".join(b"\0" + row.astype(">u2").tobytes() for row in values)
    parts = chunk(b"IHDR", header), chunk(b"IDAT", zlib.compress(rows)), chunk(b"IEND", b"")
    path.write_bytes(b"\x89PNG\r\n\x1a\n" + b"".join(parts))


@pytest.mark.parametrize("form", ["png", "tif", "colour", "float"])
@pytest.mark.parametrize("bits", [8, 10, 12, 16])
def test_deep_pixels_keep_their_contrast_by_one_scale(tmp_path, form, bits):
    """The class `dark` must stay darker, which a scale for each image would undo."""
    expected = []
    for name, n in ((name, n) for name in ("dark", "light") for n in range(3)):
        shown = noise((name, n)) // (
            255 if (name, n) == ("dark", 0) else 8 if name == "dark" else 1
        )
        shown = shown if form == "colour" else shown[..., :1].repeat(3, 2)
        deep = shown.astype(np.uint16) << bits - 8
        (folder := tmp_path / "data" / name).mkdir(parents=True, exist_ok=True)
        if form == "colour":
            deep_colour_png(folder / f"{n}.png", deep)
        elif form == "float":
            Image.fromarray((shown[..., 0] * 0.9999).astype(np.float32)).save(folder / f"{n}.tif")
        else:
            Image.fromarray(deep[..., 0]).save(folder / f"{n}.{form}")
        expected.append((name, shown.transpose(2, 0, 1).tobytes()))
    prepare(DataConfig(source="images", path=str(tmp_path / "data")), "data")[0].save(
        tmp_path / "splits"
    )
    stored = Dataset.load(tmp_path / "splits")
    found = (
        zip(part.labels, np.asarray(part.values), strict=True) for part in stored.splits.values()
    )
    assert sorted((stored.classes[c], x.tobytes()) for own in found for c, x in own) == sorted(
        expected
    )


def test_normalised_floats_are_not_taken_for_dark_pixels(tmp_path):
    np.savez(tmp_path / "a.npz", x=np.random.default_rng(0).uniform(0, 4, (8, 5, 5)), y=[0, 1] * 4)
    assert "undo any normalisation, or give the value of white in --white" in refusal(
        tmp_path / "a.npz"
    )
    assert corpus_at(tmp_path / "a.npz", white=4).pool.values.max() > 250


def test_numbers_are_read_as_people_type_them():
    config = validated(
        Pgd, {"epsilon": ["4/255", "0.5 / 255", "2%"], "examples": 1e3, "heads": "all"}
    )
    assert (config.epsilon, config.examples) == ((4 / 255, 0.5 / 255, 0.02), 1000)
    assert (
        Measure(threat=Threat(config.variants("pgd")[0], "linf", 4 / 255, "pgd")).label
        == "pgd 4/255 accuracy"
    )
    library = Torchattacks(
        name="PGD", options={"eps": "8/255", "norm": "L2"}, examples=1, heads="all"
    )
    assert library.options == {"eps": 8 / 255, "norm": "L2"}
    assert DataConfig(source="texts", test="1/4", val="10%").model_dump(
        include={"val", "test"}
    ) == {"val": 0.1, "test": 0.25}
    with pytest.raises(UserError, match="epsilon: 4/0 divides by zero"):
        validated(Pgd, {"epsilon": "4/0", "examples": 1, "heads": "all"})


@pytest.mark.parametrize("name", ["a.csv.gz", "a.zip", "a.xlsx", "a.npz", "a.parquet"])
def test_a_cut_or_damaged_file_gets_one_line_or_is_read_whole(tmp_path, name):
    table, path = pd.read_csv(clean := table_with(tmp_path, [0, 1])), tmp_path / name
    if name == "a.zip":
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.write(clean, "a.csv")
    elif name == "a.npz":
        np.savez_compressed(path, x=table["text"].to_numpy("U"), y=table["label"])
    elif name == "a.csv.gz":
        path.write_bytes(gzip.compress(clean.read_bytes()))
    else:
        getattr(table, "to_excel" if name == "a.xlsx" else "to_parquet")(path)
    whole = path.read_bytes()
    for place in range(0, len(whole) - 8, len(whole) // 12):
        path.write_bytes(whole[:place])
        assert name in refusal(path)
        if name != "a.parquet":  # It has no checksums.
            path.write_bytes(whole[:place] + b"\xff" * 4 + whole[place + 4 :])
            try:
                assert contents(path) == contents(clean)
            except UserError as error:
                assert name in str(error)  # noqa: PT017


def test_a_name_that_is_not_utf8_gets_one_line_only_if_it_is_needed(tmp_path):
    for file in (f"{name}/{n}.png" for name in "ab" for n in range(3)):
        picture(tmp_path / file)
    saved(tmp_path, os.fsdecode(b"caf\xe9.doc"), "x")
    assert inspected(tmp_path)["examples"] == 6
    picture(tmp_path / "a" / os.fsdecode(b"caf\xe9.png"), key=1)
    assert r"the name of a/caf\udce9.png is not UTF-8; rename it" in refusal(tmp_path)


def test_half_an_emoji_in_json_is_no_obstacle(tmp_path):
    rows = [{"text": f"note {n} \ud83d", "label": n % 2} for n in range(12)]
    assert ("train", "1", "note 3 ") in contents(saved(tmp_path, "a.json", json.dumps(rows)))


@pytest.mark.parametrize(
    "error",
    [
        OSError(errno.EDQUOT, "over"),
        OSError("4096 requested and 0 written"),
        SafetensorError("I/O error: No space left on device (os error 28)"),
    ],
)
def test_a_full_disk_is_named_whoever_reports_it(error):
    with pytest.raises(UserError, match="the disk is full"), explained():
        raise UserError("cannot read it") from error


def test_a_table_of_labels_that_cannot_be_read_does_not_leave_the_folders_as_classes(tmp_path):
    for n in range(6):
        picture(tmp_path / f"batch{n % 2}/{n}.png")
    saved(tmp_path, "labels.csv", "file,label\nbatch0/0.png,thé\n".encode("cp1252"))
    assert "labels.csv is not UTF-8" in refusal(tmp_path)
    saved(tmp_path, "labels.csv", "file_name,label\nelse/where.png,tea\n")
    assert "labels.csv names none of the images" in refusal(tmp_path)
    assert inspected(tmp_path, "--level", "1")["classes"] == {"batch0": 3, "batch1": 3}


def test_quoted_cells_may_follow_a_space(tmp_path):
    rows = [("label", "text"), *((n % 2, f'"well, ""no"" {n}"') for n in range(8))]
    assert ("train", "1", 'well, "no" 3') in contents(
        saved(tmp_path, "a.csv", delimited(rows, ", "))
    )


def test_a_column_for_each_class_gives_the_labels(tmp_path):
    rows = [(f"ISIC_{n}", float(n % 2), 1.0 - n % 2) for n in range(8)]
    for name, *_ in rows:
        picture(tmp_path / f"set/input/{name}.jpg")
    saved(tmp_path, "set/GroundTruth.csv", delimited([("image", "MEL", "NV"), *rows], ","))
    assert ("train", "mel", "ISIC_3.jpg") in contents(tmp_path / "set", by_name=True)
    path = saved(tmp_path, "a.csv", delimited([("text", "rude", "vile"), *rows, ("x", 1, 1)], ","))
    assert "row 10 has no one 1 among 'rude', 'vile', and multi-label" in refusal(path)


def test_batches_of_images_do_not_pass_for_classes(tmp_path):
    files = [
        f"batch{n % 2}/{name}.png"
        for n, name in enumerate(["1", "2", "01", "3", "A", "4", "a", "5"])
    ]
    for file in files:
        picture(tmp_path / file)
    assert "may only share the files out" in refusal(tmp_path)
    rows = [("name", "grade"), *((file[7:], n // 4) for n, file in enumerate(files))]
    saved(tmp_path, "grades.csv", delimited(rows, ","))
    expected = sorted(("train", str(grade), name) for name, grade in rows[1:])
    assert contents(tmp_path, by_name=True) == expected


def test_a_first_row_that_may_be_either_is_asked_about(tmp_path):
    rows = [("rare", "the first"), *((n % 2, f"note {n}") for n in range(8))]
    path, columns = saved(tmp_path, "a.tsv", delimited(rows)), {"label": 1, "text": 2}
    assert "add --header or --no-header" in refusal(path, "--label", "1", "--text", "2")
    assert [len(contents(path, header=header, **columns)) for header in (True, False)] == [8, 9]


def test_json_may_be_one_object(tmp_path):
    table = pd.read_csv(clean := table_with(tmp_path, [0, 1]))
    wrapped = json.dumps({"version": 1, "data": table.to_dict("records")}, indent=1)
    for content in (table.to_json(), json.dumps(table.to_dict("list")), wrapped):
        assert contents(saved(tmp_path, "b.json", content)) == contents(clean)


@pytest.mark.parametrize("form", ["map", "label first", "header"])
def test_other_lists_of_labels(tmp_path, form):
    labels = {f"shots/p{n}.jpg": n % 2 for n in range(6)}
    for file in labels:
        picture(tmp_path / file)
    rows = [pair[::-1] for pair in labels.items()] if form == "label first" else labels.items()
    if form == "map":
        saved(tmp_path, "truth.json", json.dumps(labels, indent=1))
    else:
        saved(tmp_path, "truth.txt", "image label\n" * (form == "header") + delimited(rows, " "))
    expected = sorted(("train", str(label), file[6:]) for file, label in labels.items())
    assert contents(tmp_path, by_name=True) == expected


def test_a_column_of_metadata_that_may_be_the_label_is_asked_about(tmp_path):
    rows = [(f"{'xy'[n // 6]}/{n}.jpg", f"caption {n}", n // 6, n % 2) for n in range(12)]
    for file, *_ in rows:
        picture(tmp_path / file)
    rows.insert(0, ("file_name", "caption", "site", "grade"))
    saved(tmp_path, "metadata.csv", delimited((row[:3] for row in rows), ","))
    assert list(inspected(tmp_path)["classes"]) == ["x", "y"]
    saved(tmp_path, "metadata.csv", delimited(rows, ","))
    assert "may be the folders, or grade in metadata.csv" in refusal(tmp_path)
    assert list(inspected(tmp_path, "--label", "grade")["classes"]) == ["0", "1"]


def test_columns_of_flags_are_the_label_only_without_a_rival_and_with_a_word(tmp_path, capsys):
    rows = [("text", "male", "female", "grade")]
    rows += [(f"note {n}", n % 2, 1 - n % 2, "abc"[n % 3]) for n in range(12)]
    assert "has no column label" in refusal(saved(tmp_path, "a.tsv", delimited(rows)))
    said = printed(capsys, saved(tmp_path, "a.tsv", delimited(row[:3] for row in rows)))
    assert "The label is the column that has a 1: 'male', 'female'." in said


def test_a_listed_name_may_start_with_a_number_and_a_space(tmp_path):
    rows = [(f"{n} shot.jpg", n % 2) for n in range(6)]
    for file, _ in rows:
        picture(tmp_path / file)
    saved(tmp_path, "truth.txt", delimited(rows, " "))
    assert contents(tmp_path, by_name=True) == sorted(("train", str(c), file) for file, c in rows)
