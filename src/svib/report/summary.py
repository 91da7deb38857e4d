"""The short results table, which reads as well in a terminal as in Markdown."""

import math

import pandas as pd

from svib.report.style import measure_label, objective_label, shown_measures

ALPHA = 0.05


def summary(heads: pd.DataFrame, comparisons: pd.DataFrame) -> str:
    measures = shown_measures(heads)
    rows = [["selected setting", *(measure_label(m).removesuffix(" accuracy") for m in measures)]]
    for setting, seeds in heads[heads["selected"]].groupby("setting", sort=False):
        rows.append([str(setting), *(_cell(seeds[measure].dropna()) for measure in measures)])
    notes = [
        "Test results as mean +- standard deviation over seeds; accuracy unless named otherwise.",
        _findings(comparisons[comparisons["metric"].isin(measures)]),
    ]
    if failed := list(heads.loc[heads["failed"], "head"]):
        notes.append(f"Diverged and left out: {', '.join(failed)}.")
    return "\n\n".join([_table(rows), *notes])


def _cell(values: pd.Series) -> str:
    if values.empty:
        return "-"
    if math.isinf(values.mean()):
        return "unbounded"
    return f"{values.mean():.3f}" + (f" +- {values.std():.3f}" if len(values) > 1 else "")


def _table(rows: list[list[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    ruled = [rows[0], ["-" * width for width in widths], *rows[1:]]
    return "\n".join("| " + " | ".join(map(str.ljust, row, widths)) + " |" for row in ruled)


def _findings(comparisons: pd.DataFrame) -> str:
    test = f"exact Wilcoxon rank-sum test, Holm-corrected p < {ALPHA}"
    found = comparisons[comparisons["p_holm"] < ALPHA]
    if found.empty:
        return f"No difference between objectives is significant ({test})."
    lines = [
        f"- {measure_label(str(metric))}: "
        + ", ".join(
            f"{objective_label(a)} > {objective_label(b)}"
            for a, b in zip(rows["a"], rows["b"], strict=True)
        )
        for metric, rows in found.groupby("metric", sort=False)
    ]
    return "\n".join([f"Significant differences ({test}):", "", *lines])
