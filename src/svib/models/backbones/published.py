"""The head `pretrained` without fine-tuning: the classifier that the model came with."""

__lazy_modules__ = ["scipy.optimize", "scipy.sparse.csgraph", "scipy.stats"]


from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment
from scipy.sparse.csgraph import connected_components
from scipy.stats import binom
from torch import Tensor, nn

from svib.data.examples import Examples, by_turns
from svib.models.backbones.base import Backbone, features_of, raw_inputs

CHECKED = 4
# Of the spread of the stock model's logits.
MOST_ERROR = 1e-3
# The training examples that put unnamed labels in order: at least the first, or so many a class.
FEWEST_MATCHED, MATCHED_A_CLASS = 100, 10
CHANCE = 0.01


@torch.no_grad()
def published_head(
    backbone: Backbone, classes: Sequence[str], train: Examples
) -> tuple[dict[str, Tensor] | None, list[str]]:
    """With its logits in the order of `classes`, and notes for the user. Freezes `backbone`."""
    if (published := backbone.published(classes)) is None:
        return None, []
    head, train = published.head, train[by_turns(train.labels)]

    def logits(count: int) -> Tensor:
        values = features_of(backbone, train[:count])
        if "hidden0_weight" in head:
            values = (values @ head["hidden0_weight"] + head["hidden0_bias"]).relu()
        return values @ head["classifier_weight"] + head["classifier_bias"]

    backbone.freeze()
    stock = published.stock(raw_inputs(train[:CHECKED]))
    if not (logits(CHECKED) - stock).abs().max() <= MOST_ERROR * stock.std() + 1e-5:
        return None, ["There is no `pretrained`: the model's classifier reads more than features."]
    order, notes = published.order, list[str]()
    if order is None:
        count = max(FEWEST_MATCHED, MATCHED_A_CLASS * len(classes))
        order, notes = _matched(logits(count).argmax(1).numpy(), train.labels[:count], classes)
    return {
        name: value[..., order] if name.startswith("classifier") else value
        for name, value in head.items()
    }, notes


def by_name(names: Sequence[str], classes: Sequence[str]) -> list[int] | None:
    """Each class's place among `names`, if both list the same in any order and letter case."""
    places = {name.casefold(): place for place, name in enumerate(names)}
    order = [places.get(name.casefold(), -1) for name in classes]
    return order if sorted(order) == list(range(len(names))) else None


@torch.no_grad()
def affine_head(layers: Sequence[nn.Module], width: int) -> dict[str, Tensor] | None:
    """The mean of `layers` as one linear layer, from what they give for zero and each axis. None
    if they cannot read features."""
    rows = torch.cat([torch.zeros(1, width), torch.eye(width)]).double()
    # A convolution, or a head with its own pooling, reads them as an image of one pixel.
    for points in (rows, rows[..., None, None]):
        with suppress(RuntimeError, ValueError, IndexError):
            found = torch.stack([one.double().eval()(points).flatten(1) for one in layers]).mean(0)
            weight, bias = found[1:] - found[0], found[0]
            return {"classifier_weight": weight.float(), "classifier_bias": bias.float()}
    return None


def _matched(
    predicted: NDArray[Any], labels: NDArray[Any], classes: Sequence[str]
) -> tuple[list[int], list[str]]:
    """The order that has the most examples right. Classes trade places only where that gains more
    than chance would."""
    size = len(classes)
    order, counts = np.arange(size), np.zeros((size, size))
    np.add.at(counts, (labels, predicted), 1)
    _, best = linear_sum_assignment(counts + np.eye(size) / (2 * size), maximize=True)
    cycles, cycle_of = connected_components(np.eye(size)[best], directed=False)
    for members in (np.flatnonzero(cycle_of == cycle) for cycle in range(cycles)):
        gained, lost = counts[members, best[members]].sum(), counts[members, members].sum()
        if binom.sf(gained - 1, gained + lost, 0.5) < CHANCE:
            order[members] = best[members]
    start, notes = "The model's published classifier does not name these classes", []
    guessed = np.bincount(labels).max() / len(labels)
    if binom.sf((order[labels] == predicted).sum() - 1, len(labels), guessed) >= CHANCE:
        notes.append(f"{start}, and is no better than guessing. It may be for another task.")
    elif moved := [f"{classes[c]!r} is its {order[c]}" for c in range(size) if order[c] != c]:
        listed = ", ".join(moved[:3]) + ", ..." * (len(moved) > 3)
        notes.append(f"{start}, so its labels were matched on training examples: {listed}.")
    return order.tolist(), notes
