"""What DeepWordBug and PWWS share as attacks."""

from svib.core.lazy import __lazy_modules__

from collections.abc import Iterator
from statistics import fmean
from typing import Any, Literal

import torch

from svib.attacks.base import Attack, Passes
from svib.attacks.proposals import Assignment, Proposal
from svib.attacks.text.queries import run_searches
from svib.attacks.text.search import Recipe, options_in, search
from svib.data.examples import Examples
from svib.data.pairs import in_place_of, side_of
from svib.models.classifier import Classifiers

# How soon a search ends shows only on trained heads, so the plan assumes it.
ASSUMED_WORDS = 5


class WordSearch(Attack):
    inputs = ("text",)
    may_change_both = True

    score: Literal["probability", "margin"] = "probability"

    @property
    def from_paper(self) -> bool:
        return self.score == "probability"

    def recipe(self) -> Recipe:
        raise NotImplementedError

    def changeable(self, classifiers: Classifiers | None, texts: list[str]) -> list[bool]:
        return [any(options_in(self.recipe(), text).values()) for text in texts]

    def propose(
        self, classifiers: Classifiers, work: Assignment[list[str]]
    ) -> Iterator[Proposal[list[str]]]:
        for row, attempts in run_searches(self.recipe(), classifiers, work):
            heads = torch.tensor([attempt.head for attempt in attempts])
            texts = [attempt.current.text for attempt in attempts]
            queries = [attempt.queries for attempt in attempts]
            yield Proposal(heads, torch.full_like(heads, row), texts, queries=queries)
            work.advance(len(attempts))

    def passes(self, backbone: Any, sample: Examples) -> Passes:
        """Only distinct token sequences count."""
        recipe, shared, options = self.recipe(), [], list[int]()
        for whole in sample.values:
            text, put = side_of(whole, self.side), in_place_of(whole, self.side)
            shared.append(len(set(backbone.tokenize([*map(put, next(search(recipe, text, [0])))]))))
            options += map(len, options_in(recipe, text).values())
        return Passes(forward=ASSUMED_WORDS * fmean(options or [0]), shared=fmean(shared))
