"""`kind: distance`: the nearest mistake of each head on each example, up to a cap."""

from svib.core.lazy import __lazy_modules__

import math
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Annotated, Any, ClassVar, Literal, NamedTuple, Self

import torch
from pydantic import BeforeValidator

from svib.attacks.base import Access, ImageAttack, Passes
from svib.attacks.budgets import Budget, edit_ball, norm_ball
from svib.attacks.distance.fewest_changes import TextSearch
from svib.attacks.distance.minimum_norm import nearest_mistakes, passes
from svib.attacks.distance.rays import TOLERANCE, Rays
from svib.attacks.proposals import Assignment, Proposal
from svib.attacks.text.pwws import Pwws, synonym_budget
from svib.attacks.text.queries import Memory
from svib.core.section import BadKey, Count, CountOrAll, typed_number
from svib.data.examples import Examples
from svib.models.classifier import Classifiers

# How many rounds a text takes shows only on trained heads, so the plan assumes it.
ASSUMED_ROUNDS = 5


def _cap(value: Any) -> Any:
    value = typed_number(value)
    if value != "auto" and not (type(value) in (int, float) and 0 < value < math.inf):
        raise ValueError(f"should be auto, or a number above 0, not {value!r}")
    return value


class Search(NamedTuple):
    """Of one head on one row. With a `start`, which is a text or the direction of a perturbation,
    it only tries that, and only nearer than `limit`."""

    head: int
    row: int
    start: Any = None
    limit: float = math.inf


type Found = Iterator[tuple[Sequence[int], Proposal[Any]]]
"""Proposals, with the places of their searches."""


class Distance(ImageAttack):
    inputs = ("image", "features", "text")
    access: ClassVar[Access] = "distance"
    transfers: ClassVar[bool] = False
    may_change_both = True

    examples: CountOrAll = 10
    heads: Literal["all", "selected"] = "selected"
    norm: Literal["linf", "l2", "edits", "synonyms"] = "linf"
    cap: Annotated[float | Literal["auto"], BeforeValidator(_cap)] = "auto"
    steps: Count = 70
    targets: Count = 7
    candidates: Count = 40
    second_method: bool = False

    @property
    def is_on_text(self) -> bool:
        return self.norm in ("edits", "synonyms")

    @property
    def limit(self) -> float:
        return math.inf if self.cap == "auto" else self.cap

    def quick(self) -> Self:
        """For ranking settings, whose winner is then searched in full on other seeds."""
        fewer = {"steps": -(-self.steps // 5), "candidates": -(-self.candidates // 3)}
        return self.model_copy(update=fewer | {"targets": 1, "second_method": False})

    def thorough(self) -> Self:
        """For the audit."""
        more = {"steps": 3 * self.steps, "targets": 2 * self.targets}
        return self.model_copy(
            update=more | {"candidates": 3 * self.candidates, "second_method": True}
        )

    def budgets(self) -> list[Budget]:
        if self.norm == "synonyms":
            return [synonym_budget(self.limit)]
        return [edit_ball(self.limit) if self.is_on_text else norm_ball(self.norm, self.limit)]

    def changeable(self, classifiers: Classifiers, texts: Any) -> list[bool] | None:
        if self.norm != "synonyms":
            return None
        return Pwws(examples="all", heads="all").changeable(classifiers, texts)

    def passes(self, backbone: Any, sample: Examples) -> Passes:
        if self.is_on_text:
            return Passes(forward=ASSUMED_ROUNDS * self.candidates * (1 + self.second_method))
        return Passes(gradient=passes(self.steps, self.targets, self.second_method))

    def check_inputs(self, inputs: str, key: str) -> None:
        if self.is_on_text != (inputs == "text"):
            norms = "edits or synonyms" if inputs == "text" else "linf or l2"
            raise BadKey(f"{key}.norm", f"should be {norms}, since the data is {inputs}")
        unused = {"steps", "targets", "keep"} if self.is_on_text else {"candidates"}
        for name in sorted(unused & self.model_fields_set):
            raise BadKey(f"{key}.{name}", f"does not apply to {inputs}; remove it")
        if self.cap != "auto" and self.is_on_text and self.cap % 1:
            raise BadKey(f"{key}.cap", f"should be a whole number of {self.norm}")
        if self.cap != "auto" and inputs == "image" and self.norm == "linf" and self.cap > 1:
            raise BadKey(f"{key}.cap", "should be at most 1, as pixels are; write 8/255 for 8")

    def search(
        self, classifiers: Classifiers, work: Assignment[Any], searches: Sequence[Search]
    ) -> Found:
        """In the place of `propose`, since a head may be offered several starts on one row."""
        if self.is_on_text:
            yield from self._on_texts(classifiers, work, searches)
            return

        def kind(place: int) -> tuple[bool, bool]:
            # Averaging over the draws of heads that sample would round the others' logits.
            return searches[place].start is None, bool(classifiers.sampled[searches[place].head])

        order = sorted(range(len(searches)), key=lambda place: (kind(place), searches[place].head))
        for _, group in groupby(order, kind):
            alike = torch.tensor(list(group))
            for batch in alike.tensor_split(-(-len(alike) // classifiers.backbone.batch_size)):
                places = batch.tolist()
                yield places, self._on_images(classifiers, work, [searches[p] for p in places])

    def _on_images(
        self, classifiers: Classifiers, work: Assignment[Any], searches: list[Search]
    ) -> Proposal[Any]:
        heads, rows = (torch.tensor([search[field] for search in searches]) for field in (0, 1))
        rays = Rays.of(classifiers, self.norm, heads, work.inputs[rows], work.labels[rows])
        if searches[0].start is None:
            cap = torch.full_like(rays.gap, self.limit)
            found = nearest_mistakes(rays, cap, self.steps, self.targets, self.second_method)
            return Proposal(heads, rows, found[0], clean_gradient=found[1].cpu())
        limits = torch.tensor([search.limit * (1 - TOLERANCE) for search in searches]).to(rays.gap)
        starts = torch.stack([torch.tensor(search.start) for search in searches]).to(rays.clean)
        return Proposal(
            heads, rows, rays.boundary(rays.scaled(rays.clean + starts, limits), limits)
        )

    def _on_texts(
        self, classifiers: Classifiers, work: Assignment[Any], searches: Sequence[Search]
    ) -> Found:
        order = sorted(range(len(searches)), key=lambda place: searches[place].row)
        for row, places in groupby(order, lambda place: searches[place].row):
            memory: Memory = {}
            for place in places:
                head, _, start, _ = searches[place]
                pair = torch.tensor([head]), torch.tensor([row])
                if start is not None:
                    yield [place], Proposal(*pair, [start])
                    continue
                search = TextSearch(classifiers, work, head, row, self.norm, memory)
                text = search.run(self.limit, self.candidates, self.second_method)
                largest = torch.tensor([search.largest])
                yield [place], Proposal(*pair, [text], 0, [search.queries], largest)


ATTACK = Distance
