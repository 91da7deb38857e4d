"""The paper's figure 2: accuracy and robustness against beta, lambda and rho."""

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from svib.core.paths import PRETRAINED
from svib.core.section import number
from svib.evaluation.measures import ACCURACY
from svib.objectives.index import knobs_of
from svib.objectives.looks import objective_label, objective_named
from svib.report.drawing import RING
from svib.report.results import Results
from svib.report.style import example_count, symbol

MARKERS = "os^Dv<>PX*"
BASELINES = {"mle": "--", PRETRAINED: ":"}


def sweep_figure(results: Results) -> Figure:
    """A column for each measure, and a row for each knob of the grid."""
    # A sweep needs every setting, except for the paper's targeted attack, which is too slow.
    everywhere = results.of_all(measures := [ACCURACY, *results.attacked])
    measures = [m for m in measures if m.quantity == "distance" or m in everywhere]
    measures = [measure for measure in measures if measure.higher_is_better]
    heads, knobs = results.trained.copy(), knobs_of(results.trained) or ["beta"]
    for objective in results.looks.index:
        for knob, value in objective_named(objective).implied.items():
            heads.loc[heads["objective"] == objective, knob] = value if knob in knobs else np.nan
    figure = Figure(figsize=(2.5 * len(measures) + 2.2, 2.2 * len(knobs) + 1), layout="constrained")
    grid = figure.subplots(len(knobs), len(measures), sharey="col", squeeze=False)
    ring = Line2D([], [], c="0.3", **RING)
    for knob, row in zip(knobs, grid, strict=True):
        entries: dict[str, Artist] = {}
        for measure, axes in zip(measures, row, strict=True):
            _panel(axes, heads, results.looks, knob, measure.column)
            entries |= {
                name: key for key, name in zip(*axes.get_legend_handles_labels(), strict=True)
            }
        entries["selected"] = ring
        row[-1].legend(
            entries.values(), entries, loc="center left", bbox_to_anchor=(1, 0.5), fontsize=8
        )
    for measure, axes in zip(measures, grid[0], strict=True):
        low, high = axes.get_ylim()
        if high - low < 1e-9:  # Every value is the same.
            axes.set_ylim(low - 0.05, high + 0.05)
        count = example_count(heads, measure)
        axes.set_title(f"{measure.label}\n{count} test examples")
    figure.suptitle(
        f"{results.task}: mean and standard deviation over seeds.\n"
        "Higher is better."
        + (
            " Each column has its own scale."
            if len(measures) > 1
            else "\nNo attack took all heads."
        )
    )
    return figure


def _panel(axes: Axes, heads: pd.DataFrame, looks: pd.DataFrame, knob: str, measure: str) -> None:
    values = sorted(heads[knob].dropna().unique())
    measured = heads.dropna(subset=measure)
    for objective, line in BASELINES.items():
        baseline = measured.loc[measured["objective"] == objective, measure]
        if len(baseline) and np.isfinite(baseline).all():
            mean, spread, colour = baseline.mean(), baseline.std(), looks["colour"][objective]
            axes.axhline(mean, c=colour, ls=line, lw=1.2, label=objective_label(objective))
            if spread > 0:
                axes.axhspan(mean - spread, mean + spread, color=colour, alpha=0.08, lw=0)

    series = _series(heads, knob)
    for position, (label, marker, rows) in enumerate(series):
        rows = rows.dropna(subset=measure)
        if rows.empty:
            continue
        colour = looks["colour"][rows["objective"].iloc[0]]
        by_value = rows.groupby(knob)
        mean, chosen = by_value[measure].mean(), by_value["selected"].any().to_numpy()
        # Side by side, so that error bars do not hide each other.
        x = np.searchsorted(values, mean.index) + 0.45 * ((position + 0.5) / len(series) - 0.5)
        y = mean.where(np.isfinite(mean)).to_numpy()
        spread = by_value[measure].std().fillna(0)
        axes.errorbar(x, y, spread, c=colour, marker=marker, ms=4.5, capsize=3, label=label)
        axes.plot(x[chosen], y[chosen], c=colour, **RING)
        for place in x[np.isnan(y)]:
            above = axes.get_xaxis_transform()
            axes.text(place, 0.97, "∞", c=colour, ha="center", va="top", transform=above)
    axes.set_xticks(range(len(values)), map(number, values), rotation=45 * (len(values) > 4))
    axes.set(xlabel=symbol(knob), xlim=(-0.5, max(len(values), 1) - 0.5))
    axes.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))


def _series(heads: pd.DataFrame, knob: str) -> list[tuple[str, str, pd.DataFrame]]:
    """A line along `knob` for each objective that has it, at each value of its other knobs."""
    series = []
    for objective, rows in heads.dropna(subset=knob).groupby("objective", sort=False):
        implied = objective_named(str(objective)).implied
        others = [other for other in knobs_of(rows) if other not in (knob, *implied)]
        for position, (_, line) in enumerate(rows.groupby(["objective", *others])):
            fixed = [f"{symbol(other)} = {number(line[other].iloc[0])}" for other in others]
            label = ", ".join([objective_label(objective), *fixed])
            series.append((label, MARKERS[position % len(MARKERS)], line))
    return series
