"""The report's parts. `test_paper_tasks.py` has the whole of it."""

import csv
import json
import random
import re
from io import StringIO

import numpy as np
import pandas as pd
import pytest
from builders import ROOT
from lxml import html
from markdown_it import MarkdownIt

from svib.evaluation.tables import training_curves
from svib.objectives import OBJECTIVES
from svib.objectives.looks import looks
from svib.report.examples import marked
from svib.report.frontier import unbeaten
from svib.report.latents import embed
from svib.report.markup import Span, Table, as_csv, as_latex, as_markdown
from svib.report.tables import _signed

PIECES = [*"\\`*_[]<>|$&~#!%^{}=+-@'\",;() ", "<script>", "&amp;", "a", "é", "~~", "http://a.b"]


def hostile(seed):
    draw = random.Random(seed)
    texts = ["=1+1", "50%_a", "$x$", *("".join(draw.choices(PIECES, k=8)) for _ in range(30))]
    texts = [" ".join(text.split()) for text in texts]
    return texts, Table(texts[2], ["a", "b"], [[text, [Span(text, "ins")]] for text in texts])


@pytest.mark.parametrize("seed", range(5))
def test_markdown_shows_any_text_as_it_is(seed):
    texts, table = hostile(seed)
    page = html.fromstring(MarkdownIt("gfm-like", {"linkify": False}).render(as_markdown(table)))
    assert [cell.text_content() for cell in page.iter("td")] == [t for t in texts for _ in "ab"]
    assert {tag.tag for cell in page.iter("td") for tag in cell.iter()} == {"td", "ins"}


@pytest.mark.parametrize("seed", range(5))
def test_a_spreadsheet_gets_no_formula(seed):
    texts, table = hostile(seed)
    _, *rows = csv.reader(StringIO(as_csv(table).removeprefix("\ufeff")))
    for text, (cell, _) in zip(texts, rows, strict=True):
        assert cell == "'" * (text[0] in "=+-@") + text


@pytest.mark.parametrize("seed", range(5))
def test_latex_gets_no_command_from_a_text(seed):
    texts, table = hostile(seed)
    rows = as_latex(table).partition("\\midrule\n")[2].partition("\\bottomrule")[0].splitlines()
    cells = [row.partition(" & ")[0] for row in rows]
    assert cells[:3] == ["=1+1", r"50\%\_a", r"\$x\$"]
    assert len(cells) == len(texts)
    for cell in cells:
        bare = re.sub(r"\\[#$%&_{}]|\\text[a-z]+\{\}|\{[][*]?\}", "", cell)
        assert not set(bare) & set("\\#$%&_{}~^<>|[]")


@pytest.mark.parametrize("seed", range(20))
def test_marks_turn_the_clean_text_into_the_attacked_one(seed):
    draw = random.Random(seed)
    words = [f"word{i}" for i in range(8)]
    changed = [draw.choice([word, word, word[1:], "two words", ""]) for word in words]
    spans = marked(" ".join(words), " ".join(changed))
    for text, other in ((words, "ins"), (changed, "del")):
        assert "".join(span.text for span in spans if span.mark != other) == " ".join(text)


def test_a_long_text_is_cut_down_to_its_changes():
    clean = " ".join(f"w{i}" for i in range(200))
    before, old, new, after = marked(clean, clean.replace("w100", "typo"))
    assert (old, new) == (Span("w100", "del"), Span("typo", "ins"))
    assert (before.text.split()[:2], after.text.split()[-2:]) == (["…", "w92"], ["w108", "…"])


@pytest.mark.parametrize("seed", range(20))
def test_the_frontier_is_the_points_that_none_beats(seed):
    points = np.random.default_rng(seed).integers(0, 6, (12, 2)).astype(float)
    best = {tuple(p) for p in points if not ((points >= p).all(1) & (points > p).any(1)).any()}
    assert set(map(tuple, unbeaten(pd.DataFrame(points)).to_numpy())) == best


def test_tsne_keeps_faint_clusters_apart_and_survives_a_collapsed_latent():
    labels = np.arange(60) % 3
    latents = 1e-6 * (np.random.default_rng(0).normal(size=(60, 8)) + 10 * np.eye(8)[labels])
    points = embed(latents)
    nearest = np.linalg.norm(points - points[:, None], axis=-1).argsort()[:, 1]
    assert (labels[nearest] == labels).all()
    assert not embed(np.ones((60, 8), np.float32)).any()


def test_dvcs_plot_has_the_reports_colours():
    names = ["pretrained", *OBJECTIVES.modules, "mine"]
    heads = pd.DataFrame({"head": names, "objective": names, "selected": True})
    table = training_curves(heads, pd.DataFrame({"head": names, "epoch": 1, "loss": 0.0}))
    template = json.loads((ROOT / "stages/training.vl.json").read_bytes())
    colours = table[template["spec"]["encoding"]["color"]["scale"]["range"]["field"]]
    assert list(colours) == list(looks(heads)["colour"])
    assert colours.is_unique
    # Vega-Lite cannot draw facets that share a range from a field.
    assert template["resolve"]["scale"]["color"] == "independent"


def test_a_small_difference_keeps_its_sign():
    assert list(map(_signed, [-4e-4, -1e-17, 0.0124])) == ["-0.0004", "+0.000", "+0.012"]
