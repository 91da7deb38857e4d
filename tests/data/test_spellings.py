"""Random data sets, saved in random ways, come back with the same examples, labels and splits."""

import csv
import gzip
import random
from io import BytesIO

import datasets
import numpy as np
import pandas as pd
import pytest
from PIL import Image
from saving import contents, delimited, noise, packed, picture, saved

pytestmark = pytest.mark.slow
pytestmark = pytest.mark.usefixtures("own_cache")

WORDS = ["good", "NA", "café", 'a 15"', '"so', "x,", "y;", "z|", "it's", "=1", "#2", "0.50", "\\n"]
CLASSES = [["ham", "spam"], ["1", "2", "10"], ["NA", "not spam", "question"], ["-1", "0", "1"]]
SPLITS = {
    "train": ["train", "Training"],
    "val": ["val", "dev", "Validation"],
    "test": ["test", "TEST"],
}


def rows_of(draw):
    """Each split and class, with a number of its own."""
    classes = draw.choice(CLASSES)
    splits = draw.choice([["train"], ["train", "test"], ["train", "val", "test"]])
    rows = [(s, c) for s in splits for c in classes for _ in range(draw.randint(3, 5))]
    draw.shuffle(rows)
    return pd.DataFrame(rows, columns=["split", "label"]).assign(number=range(len(rows)))


def texts_of(draw, rows, words):
    return [
        " ".join([*draw.choices(words, k=draw.randint(1, 4)), f"no {n}"]) for n in rows["number"]
    ]


def by_split(draw, rows):
    return {draw.choice(SPLITS[split]): part for split, part in rows.groupby("split")}


def write_table(draw, table, stem, form, header=True):
    """`form` is a separator with its quoting, or an extension."""
    if form == "xlsx":
        with pd.ExcelWriter(stem.with_suffix(".xlsx")) as book:
            table.to_excel(
                book, sheet_name="s", index=False, header=header, startrow=draw.choice([0, 2])
            )
            for cell in (cell for row in book.sheets["s"] for cell in row if cell.data_type == "f"):
                cell.data_type = "s"
        return
    if form == "parquet":
        return table.to_parquet(stem.with_suffix(".parquet"))
    if form in ("json", "jsonl"):
        text = table.to_json(orient="records", lines=form == "jsonl", force_ascii=False)
    elif form == "plain":
        text = delimited([table.columns] * header + table.to_numpy().tolist())
    else:
        quoting = draw.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
        text = table.to_csv(sep=form, index=False, header=header, quoting=quoting)
    if form not in ("json", "jsonl"):
        text = draw.choice(["", "\n", "An export\n\n"]) + text + draw.choice(["", "\n \n"])
    text = text.replace("\n", draw.choice(["\n", "\r\n"]))
    suffix = {"plain": ".tsv", "\t": ".tsv", "json": ".json", "jsonl": ".jsonl"}.get(form, ".csv")
    content = text.encode(table.attrs["encoding"] or draw.choice(["utf-8", "utf-8-sig"]))
    if draw.random() < 0.2:
        suffix, content = suffix + ".gz", gzip.compress(content)
    saved(stem.parent, stem.name + suffix, content)


@pytest.mark.parametrize("seed", range(150))
def test_tables(tmp_path, seed):
    draw = random.Random(seed)
    form = ["plain", "\t", ",", ";", "|", "json", "jsonl", "parquet", "xlsx"][seed % 9]
    rows, words = rows_of(draw), WORDS + ["two\nlines", "a\ttab"] * (form != "plain")
    columns = draw.choice([["text"], ["Review"], ["premise", "hypothesis"]])
    for column in columns:
        rows[column] = texts_of(draw, rows, words)
    inputs = list(
        zip(*(rows[c] for c in columns), strict=True) if columns[1:] else rows[columns[0]]
    )
    expected = sorted(zip(rows["split"], rows["label"], inputs, strict=True))
    keys = {"encoding": draw.choice([None, None, "cp1252", "utf-16"])}
    is_one = draw.random() < 0.5
    header = is_one or form in ("json", "jsonl", "parquet") or draw.random() < 0.5
    order = [*columns, "label", *["split"] * is_one, *["number"] * draw.randint(0, 1)]
    draw.shuffle(order)
    if not header and len(order) > 2:
        keys |= {"text": [order.index(c) + 1 for c in columns], "label": order.index("label") + 1}
    if rows["label"].str.fullmatch(r"-?\d+").all():
        rows["label"] = rows["label"].astype(draw.choice([int, float]))
    parts = {"all": rows} if is_one else by_split(draw, rows)
    if len(parts) == 1 and not is_one and draw.random() < 0.7:
        parts["test"] = (
            rows[:4].assign(label=-1) if not header or seed % 2 else rows[:4].drop(columns="label")
        )
    (folder := tmp_path / "my data").mkdir()
    for name, part in parts.items():
        table = part[[c for c in order if c in part]].rename(columns=draw.choice([str, str.upper]))
        table.attrs = keys
        write_table(draw, table, folder / name, form, header)
    assert contents(draw.choice([str, packed])(folder), **keys) == expected


@pytest.mark.parametrize("seed", range(60))
def test_image_folders(tmp_path, seed):
    draw, root = random.Random(seed), tmp_path / "set"
    rows = rows_of(draw)
    form = ["classes", "metadata", "kaggle", "lists", "one table"][seed % 5]
    shared = draw.choice(["", "images/"])
    for name, part in by_split(draw, rows).items():
        inner = draw.choice(["", "images/", f"{name}/"])
        after = draw.choice(["", "images/"])
        files = [
            {
                "classes": f"{name}/{inner}{row.label}/{after}{row.number}.png",
                "metadata": f"{name}/batch{row.number % 2}/{row.number}.png",
                "kaggle": f"{name}_images/{row.number:04}.png",
                "lists": f"{shared}shot {row.number}.JPG",
                "one table": f"{shared}é{row.number}.png",
            }[form]
            for row in part.itertuples()
        ]
        rows.loc[part.index, "file"] = files
        for file, number in zip(files, part["number"], strict=True):
            picture(root / file, number)
        if form == "metadata":
            table = part[["label"]].assign(file_name=[f.partition("/")[2] for f in files])
            table.attrs = {"encoding": None}
            write_table(
                draw, table, root / name / "metadata", draw.choice([",", "jsonl", "parquet"])
            )
        elif form == "kaggle":
            table = part[["number", "label"]].set_axis(["id", "Label"], axis=1)
            table.attrs = {"encoding": None}
            write_table(draw, table, root / name, draw.choice([",", ";", "xlsx"]))
            saved(root, "sample_submission.csv", "id,label\n" + f"{table['id'].iloc[0]},other\n")
        elif form == "lists":
            saved(
                root,
                f"{name}_list.txt",
                delimited(zip(files, part["label"], strict=True), draw.choice(" \t")),
            )
    if form == "one table":
        paths = (
            rows["file"]
            .str.replace("/", draw.choice("/\\"))
            .str.replace("é", draw.choice(["é", "e\u0301"]))
        )
        saved(root, "labels.csv", rows[["label", "split"]].assign(path=paths).to_csv(index=False))
    pixels = (noise(number).transpose(2, 0, 1).tobytes() for number in rows["number"])
    expected = sorted(zip(rows["split"], rows["label"], pixels, strict=True))
    assert contents(draw.choice([str, str, packed])(root)) == expected


@pytest.mark.parametrize("seed", range(10))
def test_text_folders(tmp_path, seed):
    draw, root = random.Random(seed), tmp_path / "set"
    rows, encoding = rows_of(draw), draw.choice([None, "cp1252"])
    rows["text"] = texts_of(draw, rows, WORDS)
    for name, part in by_split(draw, rows).items():
        for row in part.itertuples():
            file = f"news-{name}/{row.label}/{row.number}{['', '.txt', '.TXT'][seed % 3]}"
            saved(root, file, row.text.encode(encoding or "utf-8"))
    expected = sorted(zip(rows["split"], rows["label"], rows["text"], strict=True))
    assert contents(packed(root, "gztar") if seed % 2 else root, encoding=encoding) == expected


@pytest.mark.parametrize("seed", range(40))
def test_arrays(tmp_path, seed):
    draw = random.Random(seed)
    rows = rows_of(draw)
    pixels = np.array([noise(number).transpose(2, 0, 1) for number in rows["number"]])
    expected = sorted(
        zip(rows["split"], rows["label"], map(np.ndarray.tobytes, pixels), strict=True)
    )
    x = draw.choice(
        [pixels, pixels / 255, pixels + 0.0, *(pixels.astype("u2") << b for b in (0, 2, 4, 8))]
    )
    x = draw.choice([x, x.transpose(0, 2, 3, 1)])
    inputs, labels = draw.choice([("x", "y"), ("images", "labels"), ("data", "target")])
    arrays = {"num_classes": 3, "feature_names": ["a", "b"], "image_ids": rows["number"]}
    parts = {"": rows} if seed % 2 else {f"_{s}": part for s, part in by_split(draw, rows).items()}
    for end, part in parts.items():
        names = draw.sample(sorted(set(rows["label"])), rows["label"].nunique())
        codes = part["label"].map(names.index).to_numpy()
        arrays[inputs + end] = x[part.index]
        if seed % 4 < 2:
            arrays[labels + end] = part["label"].to_numpy(draw.choice("US"))
        else:
            arrays[labels + end] = draw.choice([codes, codes[:, None], np.eye(len(names))[codes]])
            arrays[draw.choice(["class_names", "classes", "label_names"]) + end] = names
    if seed % 2:
        arrays["split"] = rows["split"].to_numpy("U")
    elif len(parts) == 1:
        arrays |= {f"{inputs}_test": x[:2]} | draw.choice([{}, {f"{labels}_test": [-1, -1]}])
    np.savez(tmp_path / "a.npz", **arrays)
    assert contents(tmp_path / "a.npz") == expected


@pytest.mark.parametrize("seed", range(12))
def test_hugging_face_data_sets(tmp_path, monkeypatch, seed):
    """Each split numbers the classes in its own way, and another column has a label's type."""
    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path / "cache")
    draw, root, is_image = random.Random(seed), tmp_path / "set", seed % 2
    rows = rows_of(draw)
    rows["text"] = texts_of(draw, rows, WORDS)
    pixels = [noise(number).transpose(2, 0, 1).tobytes() for number in rows["number"]]
    expected = sorted(
        zip(rows["split"], rows["label"], pixels if is_image else rows["text"], strict=True)
    )

    def encoded(number):
        Image.fromarray(noise(number)).save(content := BytesIO(), "PNG")
        return {"bytes": content.getvalue(), "path": None}

    sets = {}
    for split, part in rows.groupby("split"):
        names = draw.sample(sorted(set(rows["label"])), rows["label"].nunique())
        cells = {"label": list(part["label"].map(names.index)), "genre": [0] * len(part)}
        kinds = {
            "label": datasets.ClassLabel(names=names),
            "genre": datasets.ClassLabel(names=["a"]),
        }
        if seed % 4 < 2:
            cells["label"], kinds["label"] = list(part["label"]), datasets.Value("string")
        cells["text"] = list(map(encoded, part["number"]) if is_image else part["text"])
        kinds["text"] = datasets.Image() if is_image else datasets.Value("string")
        sets[split.replace("val", "validation")] = datasets.Dataset.from_dict(
            cells, datasets.Features(kinds)
        )
    for name, part in sets.items():
        if seed % 3:
            part.to_parquet(root / "data" / f"{name}-00000-of-00001.parquet")
        else:
            part.save_to_disk(root / name)
    assert contents(root) == expected
