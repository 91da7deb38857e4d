"""Runs searches for the nearest mistake, and judges each proposal as it comes.

A head that samples is judged on its expected prediction over fixed draws. A single draw would put
the boundary somewhere else than the search sees it.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, cast

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from svib.attacks.distance.attack import Distance, Search
from svib.attacks.distance.rays import TOLERANCE
from svib.attacks.evaluator import checked, describe, each_in
from svib.attacks.image.ball import Ball
from svib.attacks.proposals import Assignment, Proposal
from svib.attacks.results import NUMBERS, Result
from svib.attacks.view import View
from svib.core.progress import progress
from svib.data.examples import Examples
from svib.models.backbones.base import encode, raw_inputs
from svib.models.classifier import Classifiers
from svib.models.sampling import expected


class Wanted(NamedTuple):
    """A `Search` of the head of this name. With `keep`, a mistake's pixels are stored."""

    head: str
    row: int
    keep: bool = False
    start: Any = None
    limit: float = 0


def judged(
    name: str,
    attack: Distance,
    classifiers: Classifiers,
    split: Examples,
    wanted: Sequence[Wanted],
) -> Iterator[tuple[int, Result]]:
    """Each of `wanted`, by its place, with a result of one example. Its `start` is what another
    head can be offered."""
    taken, rows = np.unique([each.row for each in wanted], return_inverse=True)
    view = View(attack, classifiers, split[taken].loaded())
    classifiers, examples, (budget,) = view.classifiers, view.examples, attack.budgets()
    clean, labels = raw_inputs(examples), torch.tensor(examples.labels)
    heads = torch.tensor([classifiers.names.index(each.head) for each in wanted])

    def features_of(rows: Any, inputs: Any) -> Tensor:
        return encode(classifiers.backbone, view.whole(rows, inputs))

    def verdict(heads: Tensor, rows: Tensor, inputs: Any) -> NDArray[Any]:
        return _predicted(classifiers, features_of(rows, inputs), heads)

    before = _predicted(classifiers, features_of(range(len(clean)), clean)[rows], heads)
    changeable = np.array(attack.changeable(classifiers, clean) or [True] * len(clean))

    def result(place: int, **found: Any) -> Result:
        cells = {"clean_prediction": before[place], "prediction": before[place]}
        cells |= {"changeable": changeable[rows[place]], **dict.fromkeys(NUMBERS, np.nan)}
        cells |= {key: value for key, value in found.items() if key in cells}
        objects = {key: np.full(1, None) for key in ("text", "pixels", "start")}
        for key, cell in objects.items():
            cell[0] = found.get(key)
        return {key: np.array([value]) for key, value in cells.items()} | objects

    is_open = (before == examples.labels[rows]) & changeable[rows]
    yield from ((place, result(place)) for place in np.flatnonzero(~is_open).tolist())
    places: list[int] = np.flatnonzero(is_open).tolist()
    searches = [Search(int(heads[p]), int(rows[p]), *wanted[p][3:]) for p in places]
    with progress(name, len(searches)) as advance:
        none = torch.empty(0)
        work = Assignment(
            cast(Any, clean), labels, none, none, advance, pairs=view.pairs, side=attack.side
        )
        for done, proposal in each_in(attack.precision, attack.search(classifiers, work, searches)):
            attacked = examples[proposal.rows.numpy()]
            prediction = verdict(proposal.heads, proposal.rows, proposal.inputs)
            if not examples.is_text and searches[done[0]].start is None:
                _lengthen(attack, attacked, proposal, prediction, verdict)
            found = describe(proposal, attacked, len(clean)) | {"prediction": prediction}
            found["distance"] = checked(name, budget, attacked, proposal)
            found["start"] = _starts(raw_inputs(attacked), proposal.inputs)
            is_kept = np.array([wanted[places[i]].keep for i in done])
            found["pixels"][~is_kept | (found["prediction"] == attacked.labels)] = None
            found["pixels"] = view.restored(found["pixels"])
            for i, place in enumerate(places[i] for i in done):
                yield place, result(place, **{key: values[i] for key, values in found.items()})
            advance(len(done))


def _lengthen(
    attack: Distance,
    attacked: Examples,
    proposal: Proposal[Tensor],
    prediction: NDArray[Any],
    verdict: Callable[[Tensor, Tensor, Tensor], NDArray[Any]],
) -> None:
    """In place. Rounding can undo a mistake on the boundary, which would then count as the cap."""
    clean, (budget,) = cast(Tensor, raw_inputs(attacked)), attack.budgets()
    for times in (1.01, 1.1, 2, 10):
        is_short = budget.distance(clean, proposal.inputs) < (1 - TOLERANCE) * budget.limit
        if len(rows := np.flatnonzero((prediction == attacked.labels) & is_short.numpy()).tolist()):
            start = clean[rows].to(proposal.inputs)
            longer = start + times * (proposal.inputs[rows] - start)
            radius = min(budget.limit, torch.finfo(start.dtype).max)
            proposal.inputs[rows] = longer = Ball(attack.norm, radius).project(longer, start)
            prediction[rows] = verdict(proposal.heads[rows], proposal.rows[rows], longer)


@torch.no_grad()
def _predicted(classifiers: Classifiers, features: Tensor, heads: Tensor) -> NDArray[Any]:
    classes = torch.empty_like(heads)
    for head in heads.unique():
        rows = heads == head
        classes[rows] = expected(classifiers.logits(features[rows], heads[rows])).argmax(1).cpu()
    return classes.numpy()


def _starts(clean: Any, proposed: Any) -> Sequence[Any]:
    """A direction takes a byte for each pixel."""
    if isinstance(proposed, list):
        return proposed
    offsets = proposed.cpu() - clean
    return [(127 * each / each.abs().max()).nan_to_num().round().char().numpy() for each in offsets]
