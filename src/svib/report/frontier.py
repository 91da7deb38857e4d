"""What each setting pays in accuracy for its robustness."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from svib.evaluation.measures import ACCURACY
from svib.report.drawing import draw_settings, panels, shared_legend
from svib.report.results import Results
from svib.report.style import example_count


def frontier_figure(results: Results) -> Figure:
    robust = [m for m in results.attacked if m.is_accuracy]
    worst = [m for m in robust if m.is_worst_case]
    measures = [*results.of_all([m for m in robust if m not in worst]), *worst] or robust
    figure, grid = panels(len(measures))
    for measure, axes in zip(measures, grid, strict=True):
        heads = results.trained.dropna(subset=measure.column)
        best = unbeaten(draw_settings(axes, heads, results.looks, ACCURACY.column, measure.column))
        axes.plot(*best.to_numpy().T, c="0.6", lw=1, zorder=0, label="frontier")
        count = example_count(heads, measure)
        axes.set(xlabel="clean accuracy", ylabel="accuracy under attack")
        axes.set_title(f"{measure.label}\n{count} test examples")
    shared_legend(figure)
    title = "each attacked setting's mean and standard deviation over seeds"
    figure.suptitle(f"{results.task}: {title if grid else 'no attack gave an accuracy'}")
    return figure


def unbeaten(points: pd.DataFrame) -> pd.DataFrame:
    """Those that no other point matches in both columns and beats in one."""
    x, y = points.columns
    ordered = points.sort_values([x, y], ascending=False)
    return ordered[ordered[y] > ordered[y].cummax().shift(fill_value=-np.inf)]
