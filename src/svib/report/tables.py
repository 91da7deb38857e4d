"""The report's tables of numbers."""

from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from svib.core.records import INFORMATION
from svib.evaluation.significance import ALPHA
from svib.objectives.looks import objective_label
from svib.report.finding_tables import attacks_table, claims_table, findings_table, verdict_table
from svib.report.markup import Cell, Span, Table
from svib.report.results import Results
from svib.report.style import (
    about_guessing,
    guess,
    mean_and_deviation,
    setting_label,
    with_baselines,
)

INFORMATION_LABELS = ["I(X;Z), at most", "I(Z;Y), at least", "H(Ỹ|Y)", "H(Ỹ|Z)"]


def tables(results: Results) -> dict[str, Table]:
    everywhere = results.of_all(results.measures)
    found = {
        "findings": findings_table(results, results.main),
        "other_findings": findings_table(
            results, [m for m in results.measures if m not in results.main]
        ),
        "attacks": attacks_table(results),
        "verdict": verdict_table(results),
        "claims": claims_table(results),
        "selected": _selected(results),
        "significance": _significance(results),
        "settings": _by_setting(
            results,
            "Every setting on test data: mean and standard deviation over seeds.",
            {measure.column: measure.label for measure in everywhere},
            [guess(results.heads, measure) for measure in everywhere],
        ),
        "information": _by_setting(
            results,
            "Information estimates on test data, in nats.",
            dict(zip(INFORMATION, INFORMATION_LABELS, strict=True)),
        ),
    }
    note = about_guessing(results.heads)
    return {name: replace(t, caption=f"{t.caption} {note}".strip()) for name, t in found.items()}


def _selected(results: Results) -> Table:
    groups = [rows for _, rows in results.selected.groupby("objective", sort=False)]
    header = ["", "examples", *map(setting_label, groups), *["guessing"] * results.is_unequal]
    rows: list[list[Cell]] = [
        [
            *(label, count),
            *(
                mean_and_deviation(seeds[column], "±", column in results.distances)
                for seeds in groups
            ),
            *[guessed] * results.is_unequal,
        ]
        for label, count, column, guessed in with_baselines(results.selected, results.measures)
    ]
    caption = "Selected settings on test data: mean and standard deviation over seeds."
    return Table(caption, header, rows)


def _significance(results: Results) -> Table:
    labels = {measure.column: measure.label for measure in results.headline}
    tests = results.comparisons[results.comparisons["metric"].isin(labels)]
    # Of each pair's two directions, the one that the data favours.
    pairs = [frozenset(pair) for pair in zip(tests["a"], tests["b"], strict=True)]
    shown = tests.assign(pair=pairs).sort_values("p", kind="stable")
    rows: list[list[Cell]] = [
        [
            labels[test.metric],
            f"{objective_label(test.a)} > {objective_label(test.b)}",
            _signed(test.difference),
            _interval(test.low, test.high),
            f"{test.effect:.2f}",
            f"{test.p:.3f}",
            [Span(f"{test.p_holm:.3f}", "strong" if test.p_holm < ALPHA else "")],
        ]
        for test in shown.drop_duplicates(["metric", "pair"]).sort_index().itertuples()
    ]
    caption = (
        "Exact one-sided Wilcoxon rank-sum tests over the first look's seeds, in the direction "
        "that the data favours. Holm's correction covers both directions of every pair. Bold is "
        f"below {ALPHA}."
    )
    header = ["measure", "test", "difference", "95% interval", "effect", "p", "p, Holm"]
    return Table(caption, header, rows, labels=2)


def _by_setting(
    results: Results, caption: str, columns: dict[str, str], guesses: Sequence[str] = ()
) -> Table:
    rows: list[list[Cell]] = [
        [
            [Span(setting_label(seeds), "strong" if seeds["selected"].any() else "")],
            str(seeds["seed"].count() or "-"),
            *(
                mean_and_deviation(seeds[column], "±", column in results.distances)
                for column in columns
            ),
        ]
        for _, seeds in results.trained.groupby("setting", sort=False)
    ]
    if set(guesses) - {"-"}:
        rows.append(["guessing", "-", *guesses])
    return Table(f"{caption} Bold is selected.", ["setting", "seeds", *columns.values()], rows)


def _signed(value: float | None) -> str:
    if value is None or pd.isna(value):
        return "n/a"
    # Which side of zero an interval ends on decides a verdict.
    return format(value, "+.1g" if 1e-12 < abs(value) < 5e-4 else "+z.3f").replace("inf", "∞")


def _interval(low: float | None, high: float | None) -> str:
    return f"{_signed(low)} to {_signed(high)}"
