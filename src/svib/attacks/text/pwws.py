"""Probability weighted word saliency (Ren et al. 2019): words swapped for WordNet synonyms."""

from svib.core.lazy import __lazy_modules__

import math

import torch
from torch import Tensor

from svib.attacks.budgets import Budget
from svib.attacks.text.lexicon import STOP_WORDS, is_english, synonyms
from svib.attacks.text.search import Ranking, Recipe
from svib.attacks.text.word_search import WordSearch
from svib.attacks.text.words import Words, without_marks
from svib.models.classifier import Classifiers


class Pwws(WordSearch):
    def recipe(self) -> Recipe:
        # The softmax of saliencies follows the logits' scale, so the margin does without it.
        ranking: Ranking = "replacement" if self.score == "margin" else "weighted"
        return Recipe(lambda text, index, word: synonyms(word), ranking, self.score)

    def budgets(self) -> list[Budget]:
        return [synonym_budget()]

    def changeable(self, classifiers: Classifiers | None, texts: list[str]) -> list[bool]:
        """A number or a borrowed word has synonyms in any language, but they make no attack."""
        has_options = super().changeable(classifiers, texts)
        return [has and is_english(text) for has, text in zip(has_options, texts, strict=True)]


ATTACK = Pwws


def synonym_budget(swaps: float = math.inf) -> Budget:
    def distance(clean: list[str], proposed: list[str]) -> Tensor:
        return torch.tensor(list(map(swapped_words, clean, proposed)), dtype=torch.float64)

    return Budget("synonyms", distance, swaps)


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
