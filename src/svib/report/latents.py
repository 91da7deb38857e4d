"""The paper's figure 5: t-SNE of each objective's latent space."""

from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray
from sklearn.manifold import TSNE
from threadpoolctl import threadpool_limits

from svib.core.formats import read_manifest
from svib.data.examples import Dataset
from svib.report.drawing import panels, shared_legend
from svib.report.results import Results
from svib.report.style import setting_label

# Paul Tol's muted colours, which no objective has. The shapes tell them apart too.
CLASS_COLOURS = (
    *("#332288", "#CC6677", "#117733", "#DDCC77", "#88CCEE"),
    *("#882255", "#44AA99", "#999933", "#AA4499", "#777777"),
)
CLASS_MARKERS = "o^sDvP<X>*"
PERPLEXITY, ITERATIONS = 30, 500


def latents_figure(results: Results, folder: Path, dataset: Dataset) -> Figure:
    stored = read_manifest(folder)
    labels = dataset.splits["test"].labels[stored["rows"]]
    heads = results.heads[results.heads["selected"] & results.heads["head"].isin(stored["heads"])]
    figure, grid = panels(len(heads), width=2.6, height=2.7, most=5)
    for (head, row), axes in zip(heads.groupby("head", sort=False), grid, strict=True):
        points = embed(np.load(folder / f"{head}.npy"))
        for place, label in enumerate(np.unique(labels)):
            name, colour = dataset.classes[label], CLASS_COLOURS[place]
            axes.plot(
                *points[labels == label].T, CLASS_MARKERS[place], c=colour, ms=3, mew=0, gid=name
            )
        axes.set(xticks=[], yticks=[], title=setting_label(row))
        frame = results.looks["colour"][row["objective"].item()]
        axes.spines[:].set(visible=True, color=frame, linewidth=1.5)
    shared_legend(figure, {str(line.get_gid()): line for line in grid[0].lines}, markerscale=2.2)
    figure.suptitle(f"{results.task}: t-SNE of the latent means of {len(labels)} test examples")
    return figure


def embed(latents: NDArray[Any]) -> NDArray[Any]:
    """[examples, 2]. A bottleneck can collapse to one point, which then stays one."""
    centred = latents.astype(float) - latents.mean(0, dtype=float)
    if len(centred) < 3 or not np.ptp(latents, axis=0).any():
        return np.zeros((len(centred), 2))
    perplexity = min(PERPLEXITY, (len(centred) - 1) / 3)
    start = "pca" if centred.shape[1] > 1 else "random"
    tsne = TSNE(perplexity=perplexity, max_iter=ITERATIONS, init=start, random_state=0)
    with threadpool_limits(1):  # The number of threads would change the picture.
        return np.asarray(tsne.fit_transform(centred / np.abs(centred).max()))
