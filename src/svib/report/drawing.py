"""What the figures share."""

import math
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any

import pandas as pd
from matplotlib import style
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

SETTINGS = {
    "text.parse_math": False,  # A class may be named $x$.
    "pdf.fonttype": 42,  # Many journals refuse the default Type 3.
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 10,
    "axes.formatter.useoffset": False,
    "figure.titlesize": 10,
    "legend.frameon": False,
}
RING: dict[str, Any] = {"ls": "", "marker": "o", "ms": 11, "mfc": "none"}


def drawing(families: Sequence[str] = ()) -> AbstractContextManager[None]:
    """Our settings in place of the user's, for making figures and for saving them."""
    fonts = {"font.family": list(families)} if len(families) > 1 else {}
    return style.context(["default", SETTINGS, fonts])


def panels(
    count: int, width: float = 3, height: float = 2.8, most: int = 4
) -> tuple[Figure, list[Axes]]:
    """In even rows of at most `most`."""
    rows = max(1, math.ceil(count / most))
    columns = math.ceil(count / rows)
    figure = Figure(figsize=(max(7, width * columns), height * rows + 0.8), layout="constrained")
    return figure, [figure.add_subplot(rows, columns, place + 1) for place in range(count)]


def draw_settings(
    axes: Axes, heads: pd.DataFrame, looks: pd.DataFrame, x: str, y: str
) -> pd.DataFrame:
    """Each setting's mean and deviation over seeds. Gives the means."""
    for objective, rows in heads.groupby("objective", sort=False):
        (label, colour, marker), settings = (
            looks.loc[objective],
            rows.groupby("setting", sort=False),
        )
        means, chosen = settings[[x, y]].mean(), settings["selected"].any()
        spread = settings[[x, y]].agg(lambda values: values.std() if len(values) > 1 else 0)
        axes.errorbar(means[x], means[y], spread[y], spread[x], "none", ecolor=colour, alpha=0.35)
        axes.plot(means[x], means[y], marker, c=colour, ms=5, label=label)
        axes.plot(means[x][chosen], means[y][chosen], c=colour, **RING)
    axes.add_line(Line2D([], [], c="0.3", label="selected", **RING))
    axes.xaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
    return heads.groupby("setting")[[x, y]].mean()


def draw_line(axes: Axes, x: pd.Series, y: pd.Series, look: pd.Series) -> None:
    label, colour, marker = look
    axes.plot(x, y, c=colour, marker=marker, markevery=max(1, len(x) // 5), ms=3.5, label=label)


def shared_legend(
    figure: Figure, entries: Mapping[str, Artist] | None = None, **options: Any
) -> None:
    """Below the panels. By default, of what they have labelled."""
    if entries is None:
        labelled = (zip(*axes.get_legend_handles_labels(), strict=True) for axes in figure.axes)
        entries = {name: key for pairs in labelled for key, name in pairs}
    if entries:
        room = int(figure.get_figwidth() / (0.7 + 0.075 * max(map(len, entries))))
        columns = math.ceil(len(entries) / math.ceil(len(entries) / max(1, room)))
        figure.legend(
            entries.values(), entries, loc="outside lower center", ncols=columns, **options
        )
