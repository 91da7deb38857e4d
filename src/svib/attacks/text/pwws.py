"""Probability weighted word saliency (Ren et al. 2019): words swapped for WordNet synonyms."""

import math
from collections.abc import Iterator

import torch
from torch import Tensor

from svib.attacks.base import Assignment, Budget, Proposal
from svib.attacks.text.lexicon import STOP_WORDS, is_english, synonyms
from svib.attacks.text.queries import propose_with
from svib.attacks.text.search import Ranking, Recipe, options_in
from svib.attacks.text.words import Words, without_marks
from svib.classifier import Panel
from svib.config.attacks import PwwsConfig


def recipe(config: PwwsConfig) -> Recipe:
    # The recipe's softmax of saliencies follows the logits' scale, so the margin does without it.
    ranking: Ranking = "replacement" if config.score == "margin" else "weighted"
    return Recipe(lambda text, index, word: synonyms(word), ranking, config.score)


def swapped_words(clean: str, proposed: str) -> float:
    """How many words became a synonym; infinite if a word changed in any other way."""
    before, after = (Words.of(without_marks(text)).words for text in (clean, proposed))
    if len(before) != len(after):
        return math.inf
    swaps = [(old, new) for old, new in zip(before, after, strict=True) if old != new]
    for old, new in swaps:
        # A synonym such as "Dr." is read back without its punctuation.
        if old in STOP_WORDS or all(Words.of(word).words != (new,) for word in synonyms(old)):
            return math.inf
    return len(swaps)


def _distance(clean: list[str], proposed: list[str]) -> Tensor:
    return torch.tensor(list(map(swapped_words, clean, proposed)), dtype=torch.float64)


SYNONYMS = Budget("synonyms", _distance)


def budgets(config: PwwsConfig) -> list[Budget]:
    return [SYNONYMS]


def changeable(config: PwwsConfig, panel: Panel | None, texts: list[str]) -> list[bool]:
    """A number or a borrowed word has synonyms in any language, but they make no attack."""
    return [is_english(text) and any(options_in(recipe(config), text).values()) for text in texts]


def propose(
    config: PwwsConfig, panel: Panel, work: Assignment[list[str]]
) -> Iterator[Proposal[list[str]]]:
    return propose_with(recipe(config), panel, work)
