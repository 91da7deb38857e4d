"""Robustness against what the attack may spend."""

import math

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from svib.report.style import COLOURS, objective_label

MAX_COLUMNS = 4


def curves_figure(task: str, curves: pd.DataFrame) -> Figure:
    panels = curves.groupby(["attack", "x_name", "y_name", "examples"], sort=False)
    columns = max(1, min(MAX_COLUMNS, len(panels)))
    rows = max(1, math.ceil(len(panels) / columns))
    figure = Figure(figsize=(max(7, 3 * columns), 2.7 * rows + 0.8), layout="constrained")
    lines = {}
    for place, ((attack, x_name, y_name, examples), points) in enumerate(panels, 1):
        axes = figure.add_subplot(rows, columns, place)
        for objective, line in points.groupby("objective", sort=False):
            x, y, spread = line["x"], line["mean"], line["std"].fillna(0)
            colour, marker = COLOURS[str(objective)], "o" if len(line) < 12 else ""
            (drawn,) = axes.plot(x, y, c=colour, marker=marker, ms=3)
            lines[objective_label(str(objective))] = drawn
            axes.fill_between(x, y - spread, y + spread, color=colour, alpha=0.12, lw=0)
        axes.set_title(f"{attack}, {examples} test examples", fontsize=10)
        axes.set(xlabel=x_name, ylabel=y_name, ylim=(-0.02, 1.02))
        axes.xaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
        axes.spines[["top", "right"]].set_visible(False)
    if lines:
        figure.legend(lines.values(), lines, loc="outside lower center", ncols=8, frameon=False)
        title = "selected settings, mean and standard deviation over seeds. Higher is better."
    else:
        title = "no curves. List more than one epsilon for an attack."
    figure.suptitle(f"{task}: {title}", fontsize=10)
    return figure
