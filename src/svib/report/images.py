"""The paper's figures 3 and 4: attacked images with their perturbations."""

from collections.abc import Sequence
from textwrap import fill
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import NDArray


def images_figure(
    clean: NDArray[Any],
    records: pd.DataFrame,
    images: NDArray[Any],
    classes: Sequence[str],
    looks: pd.DataFrame,
) -> Figure:
    """`records` are of one attack on the uint8 image `clean`, and point into `images`."""
    first, clean = records.iloc[0], clean / 255
    figure = Figure(figsize=(max(5, 1.9 * (len(records) + 1)), 4.9), layout="constrained")
    above, below = figure.subplots(2, len(records) + 1)
    _show(above[0], clean, "clean", classes[first["label"]], "0.6")
    below[0].set_axis_off()
    for record, top, bottom in zip(records.itertuples(), above[1:], below[1:], strict=True):
        attacked, (label, colour, _) = images[record.image], looks.loc[record.objective]
        _show(top, attacked, label, classes[record.prediction], colour)
        change = attacked - clean
        gain = 0.5 / max(np.abs(change).max(), 1e-6)
        size = f"{record.norm} {record.distance:.3g}"
        _show(bottom, 0.5 + gain * change, f"change, times {gain:.3g}", size, colour)
    figure.suptitle(f"{first['attack']}: a success on each objective, and what it predicts")
    return figure


def _show(axes: Axes, pixels: NDArray[Any], title: str, below: str, colour: str) -> None:
    rgb = np.broadcast_to(pixels.clip(0, 1), (3, *pixels.shape[1:])).transpose(1, 2, 0)
    axes.imshow(rgb, interpolation="nearest" if len(rgb) < 100 else "antialiased")
    axes.set(xticks=[], yticks=[], title=title, xlabel=fill(below, 22))
    axes.spines[:].set(visible=True, color=colour, linewidth=2)
