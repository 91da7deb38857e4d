"""The terms of the loss, epoch by epoch."""

from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from svib.report.drawing import draw_line, panels, shared_legend
from svib.report.results import Results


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
