"""The main findings as a forest plot."""

import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from svib.evaluation.outcomes import UNDECIDED
from svib.evaluation.sentences import is_number, scale_of
from svib.report.answer import pair_label
from svib.report.drawing import panels, shared_legend
from svib.report.results import Results

BAND = "0.92"


def forest_figure(results: Results) -> Figure:
    count = len(results.findings_on(results.main[0]))
    figure, grid = panels(len(results.main), width=4.6, height=1.1 + 0.32 * count)
    for measure, axes in zip(results.main, grid, strict=True):
        findings, unit, reach = results.findings_on(measure), "", 0.0
        for place, finding in enumerate(findings):
            beside = axes.get_yaxis_transform()
            weight = "normal" if finding["outcome"] == UNDECIDED else "bold"
            axes.text(
                1.02,
                place,
                finding["outcome"],
                transform=beside,
                va="center",
                weight=weight,
                size=9,
            )
            if not (is_number(finding["difference"]) and is_number(finding["margin"])):
                continue
            (scale, unit), (_, colour, marker) = scale_of(finding), results.looks.loc[finding["a"]]
            middle, low, high, margin = (
                scale * np.float64(finding[key]) for key in ("difference", "low", "high", "margin")
            )
            axes.barh(place, 2 * margin, 1, -margin, color=BAND, zorder=0)
            axes.plot([low, high], [place] * 2, c=colour, lw=2)
            axes.plot(middle, place, marker, c=colour, ms=7)
            reach = float(np.nanmax(np.abs([reach, middle, low, high, margin])))
        axes.axvline(0, c="0.3", lw=1)
        axes.set_yticks(range(len(findings)), map(pair_label, findings))
        axes.tick_params(labelleft=axes is grid[0])
        axes.set(xlim=(-1.15 * (reach or 1), 1.15 * (reach or 1)), ylim=(len(findings) - 0.5, -0.5))
        side = "right" if measure.higher_is_better else "left"
        axes.set(title=measure.label, xlabel=f"difference in {unit.strip()}; {side} is better")
    keys = {"95% interval": Line2D([], [], c="0.3", lw=2), "within the margin": Patch(color=BAND)}
    shared_legend(figure, keys)
    figure.suptitle(f"{results.task}: paired differences, over seeds and examples")
    return figure
