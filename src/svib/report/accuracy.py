"""Clean accuracy, in the training domains and in the held-out ones."""

import numpy as np
from matplotlib.figure import Figure

from svib.objectives.looks import objective_label
from svib.report.drawing import draw_settings, panels, shared_legend
from svib.report.results import Results
from svib.report.style import example_count


def accuracy_figure(results: Results) -> Figure:
    shifted = len(results.clean) > 1
    figure, grid = panels(len(results.clean) + shifted, width=3.4)
    groups = results.selected.groupby("objective", sort=False)
    for measure, axes in zip(results.clean, grid, strict=False):
        for place, (objective, seeds) in enumerate(groups):
            values, (_, colour, marker) = seeds[measure.column], results.looks.loc[objective]
            heights = place + 0.4 * ((np.arange(len(values)) + 0.5) / len(values) - 0.5)
            axes.plot(values, heights, marker, c=colour, ms=4)
            axes.vlines(values.mean(), place - 0.35, place + 0.35, colour, lw=1)
        axes.set_yticks(range(len(groups)), [objective_label(name) for name, _ in groups])
        axes.invert_yaxis()
        axes.locator_params(axis="x", nbins=4)
        count = example_count(results.selected, measure)
        axes.set(xlabel=measure.label, title=f"Selected settings, {count} examples")
    if shifted:
        draw_settings(grid[-1], results.trained, results.looks, *(m.column for m in results.clean))
        across, up = (measure.label for measure in results.clean)
        grid[-1].set(xlabel=across, ylabel=up, title="Every setting")
        shared_legend(figure)
    figure.suptitle(f"{results.task}: each seed's accuracy without an attack, and their mean")
    return figure
