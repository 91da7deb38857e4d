"""Robustness against what the attack may spend."""

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from svib.heads.objectives import objective_label
from svib.report.drawing import panels, shared_legend
from svib.report.style import COLOURS, MARKERS


def curves_figure(task: str, curves: pd.DataFrame) -> Figure:
    groups = curves.groupby(["attack", "x_name", "y_name", "examples"], sort=False)
    figure, grid = panels(len(groups))
    for ((attack, x_name, y_name, examples), points), axes in zip(groups, grid, strict=True):
        for objective, line in points.groupby("objective", sort=False):
            x, y, spread = line["x"], line["mean"], line["std"].fillna(0)
            colour, marker = COLOURS[str(objective)], MARKERS[str(objective)]
            label, every = objective_label(str(objective)), max(1, len(line) // 5)
            axes.plot(x, y, c=colour, marker=marker, markevery=every, ms=3.5, label=label)
            axes.fill_between(x, y - spread, y + spread, color=colour, alpha=0.12, lw=0)
        whose = "" if y_name == "accuracy" else ",\nif right when clean"
        axes.set_title(f"{attack}, {examples} test examples{whose}")
        axes.set(xlabel=x_name, ylabel=y_name, ylim=(-0.02, 1.02))
        axes.xaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
    shared_legend(figure)
    if grid:
        title = "selected settings, mean and standard deviation over seeds. Higher is better."
    else:
        title = "no curves. List more than one epsilon for an attack."
    figure.suptitle(f"{task}: {title}")
    return figure
