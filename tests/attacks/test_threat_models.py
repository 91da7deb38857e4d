"""What an attack may change: words in any script, one text of a pair, features in a stated unit."""
# ruff: noqa: RUF001

import json

import numpy as np
import pandas as pd
import pytest
from builders import DEFAULTS, attacked, texts
from matplotlib.figure import Figure
from project import edit_params, run

import svib
from svib.attacks.function import FunctionAttack
from svib.attacks.probe import unbounded_attack
from svib.attacks.text.deepwordbug import DeepWordBug, typos
from svib.attacks.text.pwws import Pwws
from svib.attacks.text.textattack import TextAttack
from svib.attacks.text.words import Words, characters
from svib.cli.main import main
from svib.data.pairs import joined
from svib.evaluation.attack_records import by_attack, worst_cases
from svib.evaluation.caveats import of_texts
from svib.pipeline.params import load_params
from svib.report import fonts
from svib.report.drawing import drawing

pytestmark = pytest.mark.slow
ALL = {"examples": "all", "heads": "all"}
GRID, TRAIN = {"seeds": 0, "vib": {"beta": 0.01}}, {"epochs": 20, "batch_size": 32, "lr": 1e-2}
FOREIGN = [
    "ужасный фильм, 2 часа",
    "这部电影很好看",
    "यह फ़िल्म अच्छी है",
    "Ce film est vraiment très mauvais, une perte de temps",
]
ENGLISH = ["a wonderful and moving film", "a dull and stupid story", "the best acting", "bad plot"]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("यह फ़िल्म अच्छी है।", ["यह", "फ़िल्म", "अच्छी", "है"]),
        ("cafe\u0301 cre\u0300me", ["cafe\u0301", "cre\u0300me"]),
        ("很好看，iPhone也好", ["很", "好", "看", "iPhone", "也", "好"]),
        ("コーヒーを飲む", ["コーヒー", "を", "飲", "む"]),
        ("ที่นี่ดี", ["ที่", "นี่", "ดี"]),
        ("정말 좋은 영화", ["정말", "좋은", "영화"]),
        ("می\u200cخواهم كِتَاب", ["می\u200cخواهم", "كِتَاب"]),
    ],
)
def test_words_keep_their_marks_and_scripts_without_spaces_are_cut(text, words):
    assert (list(Words.of(text).words), Words.of(text).text) == (words, text)
    for word in words:
        for typo in typos(0, text, 0, word):
            assert {c for c in characters(typo) if not c.isascii()} <= set(characters(word))


@pytest.mark.parametrize("config", [Pwws(**ALL), TextAttack(name="pwws", **ALL)])
def test_texts_that_synonyms_cannot_change_are_not_robust(text_classifiers, config):
    def records(values):
        examples = texts(values, np.arange(len(values)) % 2)
        return attacked(config, text_classifiers, examples).assign(split="test")

    mixed = records(ENGLISH + FOREIGN)
    (outcome,) = by_attack(mixed, "test")
    assert (
        list(outcome.still_correct())
        == list(worst_cases([outcome])[0].still_correct)
        == [0, 1, 2, 3]
    )
    assert "attack 4 of 8" in of_texts(mixed)[0]
    assert by_attack(mostly := records(ENGLISH[:1] + FOREIGN), "test") == []
    assert "There is no finding from attack" in of_texts(mostly)[1]


def test_typos_act_on_every_script(text_classifiers):
    records = attacked(DeepWordBug(**ALL), text_classifiers, texts([*FOREIGN, "it is a"], [0] * 5))
    assert list(records.groupby("example")["changeable"].all()) == [True] * 4 + [False]


def test_a_plugin_that_changes_nothing_gives_no_finding(text_classifiers):
    config = FunctionAttack(function=lambda model, x, y, e: x, norm="edits", epsilon=3, **ALL)
    records = attacked(
        config, text_classifiers, texts(ENGLISH, [1, 0, 1, 0]), text_classifiers.names[:1]
    )
    assert by_attack(records.assign(split="test"), "test") == []


def shouted(model, inputs, labels, epsilon):
    options = [inputs[0].replace(word, "awful") for word in inputs[0].split()]
    return [options[model(options)[:, labels[0]].argmin()]]


@pytest.mark.parametrize("side", ["first", "second"])
@pytest.mark.parametrize("kind", ["deepwordbug", "pwws", "textattack", "plugin"])
def test_only_one_text_of_a_pair_is_changed_and_the_model_reads_both(text_classifiers, kind, side):
    config = {
        "deepwordbug": DeepWordBug(side=side, **ALL),
        "pwws": Pwws(side=side, **ALL),
        "textattack": TextAttack(name="pwws", side=side, **ALL),
        "plugin": FunctionAttack(function=shouted, norm="edits", epsilon=30, side=side, **ALL),
    }[kind]
    pairs = list(zip(ENGLISH, ["nice cast", "poor sound", "fine music", "weak jokes"], strict=True))
    records = attacked(config, text_classifiers, texts([joined(*p) for p in pairs], [1, 0, 1, 0]))
    tried = records.dropna(subset="text")
    assert (tried["distance"] > 0).any()
    for record in tried.itertuples():
        first, second = pairs[record.example]
        pair = (record.text, second) if side == "first" else (first, record.text)
        classifier = text_classifiers.classifier(text_classifiers.names.index(record.head))
        assert classifier([pair]).argmax() == record.prediction
    if kind == "textattack":
        ours = attacked(
            Pwws(side=side, **ALL),
            text_classifiers,
            texts([joined(*p) for p in pairs], [1, 0, 1, 0]),
        )
        assert list(ours["text"].dropna()) == list(tried["text"])


def test_the_probe_changes_both_texts_of_a_pair(text_classifiers):
    """The first alone decides here, so the second could not break it."""
    pairs = texts([joined(text, "it is") for text in ENGLISH], [1, 0, 1, 0])
    records = attacked(unbounded_attack(pairs), text_classifiers, pairs).dropna(subset="text")
    assert records["text"].str.endswith("\nit is").all()
    assert (records["prediction"] != records["label"]).mean() > 0.5


def test_figures_show_a_name_in_a_font_that_has_it_or_in_latin_letters(monkeypatch, recwarn):
    usual = [
        font
        for font in fonts.font_manager.fontManager.ttflist
        if "DejaVu" in font.name or "STIX" in font.name
    ]
    monkeypatch.setattr(fonts.font_manager.fontManager, "ttflist", usual)
    letters = fonts.lettering(["кот", "猫", "ⓐ"])
    assert letters.names == ["кот", "1: Mao", "ⓐ"]
    with drawing(letters.families):
        (figure := Figure()).suptitle(" ".join(letters.names))
        figure.draw_without_rendering()
    assert not [warning for warning in recwarn if "Glyph" in str(warning.message)]


def scaled_apart():
    random, y = np.random.default_rng(0), np.arange(400) % 2
    x = random.normal(size=(400, 6)) + 3 * np.outer(y, np.eye(6)[0])
    x = (x - x[:300].mean(0)) / x[:300].std(0)
    scales = np.array([1e-4, 1e5, 1, 1e3, 1e-2, 30])
    return x, x * scales + 10 * scales, y, scales


def test_features_of_any_scale_train_and_are_attacked_as_scaled_ones_are():
    plain, odd, y, scales = scaled_apart()
    found = []
    for x, unit in ((plain, "own"), (odd, "std")):
        heads = svib.train_heads(x[:300], y[:300], GRID, train=TRAIN)
        records = heads.attack(x[300:], y[300:], {"pgd": {"epsilon": 0.3, "unit": unit}})
        found.append([heads.accuracy(x[300:], y[300:]).mean(), records["robust"].mean()])
    assert found[1] == pytest.approx(found[0], abs=0.02)
    assert found[0][0] > 0.85 > found[0][1] > 0.3
    for unit, epsilon, reach in (("std", 0.3, 0.3 * scales), ("own", 0.001, 0.001)):
        kept = heads.attack(odd, y, {"fgs": {"epsilon": epsilon, "unit": unit, "keep": 99}}).dropna(
            subset="pixels"
        )
        moved = np.abs(np.stack(kept["pixels"]) - odd[kept["example"]].astype("f4")).max(0)
        assert (moved / reach)[[0, 2]] == pytest.approx(1, abs=0.01)


def finished(tmp_path, data, changes, *options, target="report@a"):
    main(["init", str(project := tmp_path / "p"), "--data", str(tmp_path / data), *options])
    written = load_params(project / "params.yaml").tasks["a"]
    small = {"grid": GRID | {"seeds": [0, 1]}, "train.epochs": 10, "comparisons.seeds": 2} | changes
    edit_params(
        project / "params.yaml",
        {f"tasks.a.{k}": v for k, v in small.items()},
        project / "params.yaml",
    )
    run(project, "dvc", "repro", target)
    caveats = json.loads((project / "reports/a/verdict.json").read_text())["caveats"]
    return written, svib.load_results("a", root=project), " ".join(caveats)


def test_a_project_on_grouped_features_of_any_scale(tmp_path, warm):
    _, odd, y, _ = scaled_apart()
    np.savez(tmp_path / "a.npz", x=odd, y=y, site=np.arange(400) // 10)
    _, results, caveats = finished(tmp_path, "a.npz", {}, "--group", "site", target="compare@a")
    assert results.heads["test_accuracy"].min() > 0.85
    assert "Intervals are over the 8 groups" in caveats
    assert "Epsilon and distances are in standard deviations of each feature" in caveats
    assert svib.load_heads("a", root=tmp_path / "p").accuracy(odd, y).min() > 0.85


def test_a_project_on_russian_pairs_gives_no_finding_from_synonyms(tmp_path, warm):
    things = ["обед", "фильм", "отель", "роман", "поезд", "город", "вечер", "сад"]
    rows = [
        (f"как {a}?", f"{word} {b}", label)
        for label, word in (("坏", "плохой"), ("好", "хороший"))
        for a in things[:4]
        for b in things
    ]
    pd.DataFrame(rows, columns=["question", "passage", "label"]).to_csv(tmp_path / "a.csv")
    changes = {"attacks": {"pwws": ALL}, "select.rule": "first_attack"}
    written, results, caveats = finished(
        tmp_path, "a.csv", changes, "--model", DEFAULTS["reviews"].backbone.model
    )
    assert written.data.text == ("question", "passage")
    assert [(name, "side" in a.model_fields_set) for name, a in written.attacks.items()] == [
        ("nearest", True),
        ("deepwordbug", True),
    ]
    assert not [column for column in results.heads if "pwws" in column or "synonyms" in column]
    assert "pwws 0 of 12" in caveats
    assert "There is no finding from pwws" in caveats
