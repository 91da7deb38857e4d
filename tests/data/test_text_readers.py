"""The user's texts: `svib inspect` on tables, folders and Hugging Face data sets."""

import gzip
import json
from types import SimpleNamespace

import datasets
import huggingface_hub
import numpy as np
import pandas as pd
import pytest
from builders import DEFAULTS, inspected, refusal

from svib.cli.main import main
from svib.data.config import DataConfig
from svib.data.prepare import prepare
from svib.pipeline.params import load_params

pytestmark = pytest.mark.slow
ODD = ["NA", "null", 'Fine; "very" fine,\nreally', "Très bien", "=1+1", "12", "None"]
TEXTS = [*ODD, *(f"review {number}" for number in range(23))]
TABLE = pd.DataFrame({"text": TEXTS, "label": [1, 2, 10] * 10})
CSV = TABLE.to_csv(index=False)
MIXED = TABLE.assign(label=["1", "2.0", " 10", "1.000e+00", "2", "10,0"] * 5)


def lines(table):
    return table.to_json(orient="records", lines=True)


SAVED = {
    "mark.csv": "\ufeff" + CSV,
    "semicolons.csv": TABLE.to_csv(index=False, sep=";"),
    "crlf.csv": CSV.replace("\n", "\r\n"),
    "blank.csv": "\n" + CSV.replace("review 3,", "\n,\n \nreview 3,") + ",\n\n",
    "title.csv": "Reviews, by label\nExported today\n\n" + CSV,
    "floats.csv": TABLE.astype({"label": float}).to_csv(index=False),
    "mixed.csv": MIXED.to_csv(index=False),
    "case.CSV": TABLE.rename(columns={"text": " Text", "label": "LABEL"}).to_csv(),
    "order.csv": TABLE[["label", "text"]].to_csv(index=False, quoting=1),
    "mes avis é.tsv": TABLE.to_csv(index=False, sep="\t"),
    "all.csv": ("\ufeffTitle;;\n;;\n" + MIXED.to_csv(sep=";") + ";;\n").replace("\n", "\r\n"),
    "a.jsonl": "\ufeff" + lines(TABLE).replace("\n", "\r\n\r\n"),
    "a.json": TABLE.to_json(orient="records", indent=1),
    "a.csv.gz": gzip.compress(CSV.encode()),
    "a.parquet": TABLE.to_parquet(),
}


def saved(folder, name, content):
    (path := folder / name).parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def pairs(path, **keys):
    dataset, _ = prepare(DataConfig(source="texts", path=str(path), **keys), "data")
    return {
        name: sorted(zip(part.values, np.array(dataset.classes)[part.labels], strict=True))
        for name, part in dataset.splits.items()
    }


def expected(table):
    return sorted(zip(table["text"], table["label"].astype(str), strict=True))


def test_a_clean_table_is_counted(tmp_path):
    found = inspected(saved(tmp_path, "a.csv", CSV))
    assert (found["examples"], found["source"]) == (30, "texts")
    assert list(found["classes"].items()) == [("1", 10), ("2", 10), ("10", 10)]
    assert found["splits"] == {"train": 18, "val": 6, "test": 6}


@pytest.mark.parametrize("name", SAVED)
def test_a_table_gives_the_same_however_it_was_saved(tmp_path, name):
    clean, other = saved(tmp_path, "clean.csv", CSV), saved(tmp_path, name, SAVED[name])
    assert inspected(other) == inspected(clean)
    assert pairs(other) == pairs(clean)
    assert sorted(pair for part in pairs(other).values() for pair in part) == expected(TABLE)


def test_a_class_has_its_most_common_spelling_and_may_be_named_na(tmp_path):
    labels = ["Spam", "spam", "Spam ", "NA", "NA", "NA", "café", "cafe\u0301", "CAFÉ", "café"] * 3
    path = saved(tmp_path, "a.csv", TABLE.assign(label=labels).to_csv())
    assert inspected(path)["classes"] == {"café": 12, "NA": 9, "Spam": 9}


def test_columns_can_be_named(tmp_path):
    path = saved(tmp_path, "a.csv", "Title\n" + CSV.replace("text,label", "V1,v2"))
    assert "has no column text, only 'v1', 'v2'; name the one with the texts in --text" in refusal(
        path
    )
    found = inspected(path, "--text", "V1", "--label", "V2")
    assert (found["columns"], found["examples"]) == ({"text": "v1", "label": "v2"}, 30)


@pytest.mark.parametrize(
    "form", ["column", "column of a data set", "files", "folders", "saved", "parquet"]
)
def test_the_datas_own_splits_are_kept(tmp_path, form):
    parts = {"train": TABLE[:18], "validation": TABLE[18:24], "test": TABLE[24:]}
    path = tmp_path / "my data"
    if form.startswith("column"):
        whole = pd.concat(part.assign(Split=name.title()) for name, part in parts.items())
        path = saved(tmp_path, "a.csv", whole.to_csv())
    if form == "column of a data set":
        datasets.Dataset.from_pandas(whole).to_parquet(path := tmp_path / "a [1].parquet")
    for name, part in parts.items():
        if form == "files":
            saved(path, f"reviews_{name}.jsonl", lines(part))
        for row in part.itertuples() if form == "folders" else ():
            saved(path, f"{name}/{row.label}/{row.Index}.TXT", "\ufeff" + row.text)
        if form == "parquet":
            datasets.Dataset.from_pandas(part).to_parquet(
                path / f"data/{name}-00000-of-00001.parquet"
            )
    if form == "saved":
        sets = {name: datasets.Dataset.from_pandas(part) for name, part in parts.items()}
        datasets.DatasetDict(sets).save_to_disk(str(path))
    assert list(pairs(path).values()) == list(map(expected, parts.values()))


def test_copies_are_reported_and_never_train(tmp_path, capsys):
    extra = [("REVIEW  20", 1), ("review 0", 2), ("review 1", 1)]
    saved(
        tmp_path,
        "train.csv",
        pd.concat([TABLE[:24], pd.DataFrame(extra, columns=[*TABLE])]).to_csv(),
    )
    saved(tmp_path, "test.csv", TABLE[24:].to_csv())
    saved(tmp_path, "notes.md", "Not data")
    saved(tmp_path, "figures/a.png", "")
    found = inspected(tmp_path)
    assert found["copies"] == {
        "repeated": ["review 0", "review 1"],
        "conflicting": ["review 1", "review 1"],
        "leaked": ["review 20"],
        "of_tested_groups": [],
    }
    assert (found["in_train_and_test"], found["splits"]["test"]) == (1, 6)
    assert [entry["name"] for entry in found["skipped"]] == ["figures/a.png", "notes.md"]
    splits = pairs(tmp_path)
    assert sorted(splits["train"] + splits["val"]) == expected(TABLE[:24].drop(8))
    main(["inspect", str(tmp_path)])
    assert (
        "In both train and test, and so left out of train: 1 ('review 20')"
        in capsys.readouterr().out
    )


def test_a_data_set_on_the_hub_gives_its_names_and_skips_what_has_no_labels(monkeypatch, tmp_path):
    features = datasets.Features(
        {"sentence": datasets.Value("string"), "y": datasets.ClassLabel(names=["sad", "glad"])}
    )

    def part(texts, labels):
        return datasets.Dataset.from_dict({"sentence": texts, "y": labels}, features)

    def load(name, subset, revision):
        assert (name, subset) == ("someone/moods", "short")
        parts = part(TEXTS[:20], [0, 1] * 10), part(TEXTS[20:26], [0, 1] * 3), part(["?"], [-1])
        return datasets.DatasetDict(zip(("train", "validation", "test"), parts, strict=True))

    monkeypatch.setattr(datasets, "load_dataset", load)
    found = inspected("hf:someone/moods", "--subset", "short")
    assert list(found["classes"].items()) == [("sad", 13), ("glad", 13)]
    assert found["splits"]["test"] == 6
    assert found["skipped"] == [{"name": "test", "reason": "a split without labels"}]

    monkeypatch.setattr(huggingface_hub, "dataset_info", lambda name: SimpleNamespace(sha="c0ffee"))
    data = ["--data", "hf:someone/moods", "--subset", "short"]
    main(["init", str(tmp_path), *data, "--model", DEFAULTS["reviews"].backbone.model])
    assert load_params(tmp_path / "params.yaml").tasks["moods"].data.revision == "c0ffee"
    assert "data.path" not in (tmp_path / "dvc.yaml").read_text()


def test_a_data_set_without_a_network_says_so(monkeypatch, tmp_path):
    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path)
    assert "that huggingface.co can be reached" in refusal("hf:someone/moods")


def test_held_out_domains_leave_every_split_of_the_datas_own(tmp_path):
    table = TABLE.assign(split=["train"] * 18 + ["val"] * 6 + ["test"] * 6, domain="books")
    table.loc[[0, 19, 29], "domain"] = "films"
    splits = pairs(saved(tmp_path, "a.csv", table.to_csv()), held_out="Films")
    assert splits["shifted"] == expected(table.loc[[0, 19, 29]])
    assert list(map(len, splits.values())) == [17, 5, 5, 3]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", CSV.replace(",label", ",stars"), "has no column label, only 'text', 'stars'"),
        ("a.csv", "text,topic,sentiment\na,b,c\n", "has both sentiment and topic; name the one"),
        ("a.csv", CSV.replace("review 0,2", "review 0,"), "row 9 should have one label"),
        ("a.jsonl", lines(TABLE) + '{"text": null, "label": 1}', "row 31 should have one text"),
        ("a.csv", TABLE.assign(label="a").to_csv(), "only one class, 'a'; add another"),
        ("a.csv", CSV + "x,rare\ny,rare\n", "class 'rare' is too small to split, with 2 distinct"),
        ("a.csv", CSV + "x,rare\nX,rare\ny,rare\n", "'rare' is too small to split, with 2"),
        ("a.csv", CSV + "word " * 40_000 + ",1\n", "row 32 has 200,000 characters, over the limit"),
        ("a.csv", CSV + '"open" quote,1\n', "at row 32"),
        ("a.csv", TABLE.assign(label=TEXTS).to_csv(), "check which column has the labels"),
        ("a.csv", CSV.encode("utf-16"), "is not UTF-8"),
        ("a.csv", "", "has no rows"),
        ("a.csv", TABLE.assign(split="A").to_csv(), "row 2 has the split 'A'"),
        ("a.csv", TABLE.assign(split=["train", "train", "test"] * 10).to_csv(), "'10' is in test"),
        ("a.xlsx", "PK", "cannot read"),
        ("a.docx", "PK", "is in no known format"),
        ("a.parquet", "PAR1", "cannot read"),
        ("a.jsonl", json.dumps({"text": "a"})[:-1], "cannot read"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_table_gets_one_line_that_names_the_place(tmp_path, name, content, message):
    assert message in refusal(saved(tmp_path, name, content))


def test_a_mistyped_path_is_not_sent_to_the_hub(tmp_path):
    assert "does not exist; give a folder" in refusal(tmp_path / "someone/moods")
