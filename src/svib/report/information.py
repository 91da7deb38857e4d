"""The information plane, and the two sides of the paper's equation 15."""

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from svib.report.drawing import draw_settings, panels, shared_legend
from svib.report.results import Results


def information_figure(results: Results) -> Figure:
    figure, (plane, decoder) = panels(2, width=4.2, height=3.4)
    heads = results.trained
    bounded = np.isfinite(heads["xz_upper"])
    draw_settings(plane, heads[bounded], results.looks, "xz_upper", "zy_lower")
    # Without noise I(X;Z) has no bound, so these have a height but no place.
    for objective, rows in heads[~bounded & heads["selected"]].groupby("objective", sort=False):
        label, colour, _ = results.looks.loc[objective]
        plane.axhline(rows["zy_lower"].mean(), c=colour, ls="--", lw=1, label=f"{label}, no noise")
    if bounded.any():
        plane.set_xscale("log")
        low, high = plane.get_xlim()
        if high > 4 * low:
            plane.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if high < 100 * low else (1,)))
        else:
            plane.set_xscale("linear")
        plane.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
        plane.xaxis.set_minor_formatter(NullFormatter())
    plane.set(xlabel="I(X;Z), upper bound", ylabel="I(Z;Y), lower bound", title="Information plane")

    draw_settings(decoder, heads, results.looks, "entropy_given_z", "entropy_given_y")
    decoder.axline((0, 0), slope=1, c="0.6", lw=1, zorder=0, label="no overfitting")
    decoder.set(
        xlabel="H(Ỹ|Z)", ylabel="H(Ỹ|Y)", title="Decoder overfitting: height above the line"
    )
    shared_legend(figure)
    figure.suptitle(f"{results.task}: each setting on test data, in nats")
    return figure
