"""Figures of lines: robustness against the attack's budget, and the loss epoch by epoch."""

from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from svib.report.drawing import draw_line, panels, shared_legend
from svib.report.results import Results


def curves_figure(results: Results) -> Figure:
    groups = results.curves.groupby(["attack", "x_name", "y_name", "examples"], sort=False)
    figure, grid = panels(len(groups))
    for ((attack, x_name, y_name, examples), points), axes in zip(groups, grid, strict=True):
        for objective, line in points.groupby("objective", sort=False):
            draw_line(axes, x := line["x"], line["mean"], look := results.looks.loc[objective])
            axes.fill_between(x, line["low"], line["high"], color=look["colour"], alpha=0.12, lw=0)
        whose = "" if y_name == "accuracy" else ",\nif right when clean"
        axes.set_title(f"{attack}, {examples} test examples{whose}")
        axes.set(xlabel=x_name, ylabel=y_name, ylim=(-0.02, 1.02))
        axes.xaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
    shared_legend(figure)
    if grid:
        title = "selected settings, with 95% intervals over seeds and examples. Higher is better."
    else:
        title = "no curves. List more than one epsilon for an attack."
    figure.suptitle(f"{results.task}: {title}")
    return figure


def training_figure(results: Results) -> Figure:
    terms = results.training.groupby("term", sort=False)
    figure, grid = panels(len(terms))
    for (term, rows), axes in zip(terms, grid, strict=True):
        for objective, line in rows.groupby("objective", sort=False):
            draw_line(axes, line["epoch"], line["value"], results.looks.loc[objective])
        axes.set(xlabel="epoch", ylabel="nats", title=str(term).replace("_", "-"))
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    shared_legend(figure)
    figure.suptitle(f"{results.task}: selected settings on training data, mean over seeds")
    return figure
