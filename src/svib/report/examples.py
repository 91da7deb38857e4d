"""The paper's figures 3 and 4 and tables 1 and 2: successful attacks, with what they changed."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from textwrap import fill
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import NDArray
from pyarrow.compute import field
from rapidfuzz.distance import Levenshtein

from svib.attacks.text.words import Words
from svib.core.records import load_attacks
from svib.data.examples import Examples
from svib.data.pairs import JOINT, in_lines, side_of
from svib.objectives.looks import objective_label
from svib.report.markup import Cell, Span, Table

# Words and gaps that are kept on each side of a change.
CONTEXT = 17
MOST_SHOWN = 300


def successes(
    folder: Path, selected: pd.DataFrame, test: Examples
) -> Iterator[tuple[Any, pd.DataFrame]]:
    """For each attack, a clean input and a record for each objective that was fooled on it.

    It is the stored example that fooled the most objectives, and then the one with the smallest
    budget or the shortest text. So it shows what an attack looks like, and is no measurement.
    """
    wanted = (field("split") == "test") & (field("access") != "transfer")
    wanted &= field("head").isin(list(selected["head"]))
    wanted &= field("text" if test.is_text else "image").is_valid()
    records = selected[["head", "objective"]].merge(load_attacks(folder, where=wanted), on="head")
    fooled = records["prediction"] != records["label"]
    records = records[fooled & (records["prediction"] == records["target"]).fillna(True)]
    records = records.assign(length=records["text"].str.len().fillna(0))
    for _, rows in records.groupby("family", sort=False):
        groups = rows.groupby(["attack", "example"], sort=False)
        ranks = groups.agg(
            fooled=("objective", "nunique"), budget=("budget", "first"), length=("length", "min")
        )
        best = ranks.sort_values(list(ranks), ascending=[False, True, True], kind="stable").index[0]
        clean = test[np.flatnonzero(test.ids == best[1])].loaded().values[0]
        yield clean, groups.get_group(best).drop_duplicates("objective")


def images_figure(
    clean: NDArray[Any],
    records: pd.DataFrame,
    images: NDArray[Any],
    classes: Sequence[str],
    looks: pd.DataFrame,
) -> Figure:
    """`records` are of one attack on the uint8 image `clean`, and point into `images`."""
    first, clean = records.iloc[0], clean / 255
    figure = Figure(figsize=(max(5, 1.9 * (len(records) + 1)), 4.9), layout="constrained")
    above, below = figure.subplots(2, len(records) + 1)
    _show(above[0], clean, "clean", classes[first["label"]], "0.6")
    below[0].set_axis_off()
    for record, top, bottom in zip(records.itertuples(), above[1:], below[1:], strict=True):
        attacked, (label, colour, _) = images[record.image], looks.loc[record.objective]
        _show(top, attacked, label, classes[record.prediction], colour)
        change = attacked - clean
        gain = 0.5 / max(np.abs(change).max(), 1e-6)
        size = f"{record.norm} {record.distance:.3g}"
        _show(bottom, 0.5 + gain * change, f"change, times {gain:.3g}", size, colour)
    figure.suptitle(f"{first['attack']}: a success on each objective, and what it predicts")
    return figure


def _show(axes: Axes, pixels: NDArray[Any], title: str, below: str, colour: str) -> None:
    rgb = np.broadcast_to(pixels.clip(0, 1), (3, *pixels.shape[1:])).transpose(1, 2, 0)
    axes.imshow(rgb, interpolation="nearest" if len(rgb) < 100 else "antialiased")
    axes.set(xticks=[], yticks=[], title=title, xlabel=fill(below, 22))
    axes.spines[:].set(visible=True, color=colour, linewidth=2)


def texts_table(clean: str, records: pd.DataFrame, classes: Sequence[str]) -> Table:
    """`records` are of one attack on `clean`."""
    first = records.iloc[0]
    side = first["side"] if JOINT in clean else "both"
    others = [] if side == "both" else [side_of(clean, "first" if side == "second" else "second")]
    clean = in_lines(side_of(clean, side))
    rows: list[list[Cell]] = [
        [objective_label(record.objective), classes[record.prediction], marked(clean, record.text)]
        for record in records.itertuples()
    ]
    caption = f"{first['attack']} on a text labelled {classes[first['label']]}."
    for other in others:
        short = other[:MOST_SHOWN] + " …" * (len(other) > MOST_SHOWN)
        caption += f" It is the {side} of a pair, and the other stays: {short}"
    return Table(caption, ["objective", "prediction", "text"], rows, labels=3, prose=True)


def marked(clean: str, attacked: str) -> list[Span]:
    """The changes in their context. Long stretches without one are cut."""
    before, after = Words.of(clean).pieces, Words.of(attacked).pieces
    spans = []
    for tag, start, end, new_start, new_end in Levenshtein.opcodes(before, after).as_list():
        old = before[start:end]
        if tag != "equal":
            spans += [Span("".join(old), "del"), Span("".join(after[new_start:new_end]), "ins")]
            continue
        lead, tail = CONTEXT * (start > 0), CONTEXT * (end < len(before))
        if len(old) > lead + tail + CONTEXT:
            old = (*old[:lead], " … ", *old[len(old) - tail :])
        spans.append(Span("".join(old)))
    return [span for span in spans if span.text]
