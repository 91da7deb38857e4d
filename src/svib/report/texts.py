"""The paper's tables 1 and 2: attacked texts with the changed words marked."""

from collections.abc import Sequence

import pandas as pd
from rapidfuzz.distance import Levenshtein

from svib.attacks.text.words import Words
from svib.data.pairs import JOINT, in_lines, side_of
from svib.objectives.looks import objective_label
from svib.report.markup import Cell, Span, Table

# Words and gaps that are kept on each side of a change.
CONTEXT = 17
MOST_SHOWN = 300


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
