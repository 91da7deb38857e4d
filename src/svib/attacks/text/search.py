"""The greedy word search behind DeepWordBug and PWWS, for all heads of one example in step.

Words are ranked once and tried in that order. A word's best replacement is kept if it raises the
score, and the search stops at the first wrong prediction. Stop words are left alone.
"""

from collections.abc import Callable, Collection, Generator, Sequence
from dataclasses import dataclass
from itertools import accumulate, chain, pairwise
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray
from rapidfuzz.distance import Levenshtein
from scipy.special import expit, softmax

from svib.attacks.text.lexicon import STOP_WORDS
from svib.attacks.text.words import Words

UNKNOWN = "[UNK]"

Ranking = Literal["saliency", "replacement", "weighted"]
"""By the score with the word blanked; with its best replacement; or by PWWS's product of both."""


@dataclass(frozen=True)
class Recipe:
    """`replacements(text, index, word)` depends on nothing else, so that heads share queries."""

    replacements: Callable[[str, int, str], Collection[str]]
    ranking: Ranking
    score: str
    max_edits: int | None = None


class Answers(NamedTuple):
    """Both are [queries, heads]. The score is the margin of the best wrong class, or else the
    log-odds against the label, which order texts as 1 - p(label) does but cannot saturate."""

    score: NDArray[np.float64]
    fooled: NDArray[np.bool_]


@dataclass
class Attempt:
    """One head's search so far. `queries` counts what it would have asked on its own."""

    head: int
    order: list[int]
    current: Words
    score: float
    queries: int
    fooled: bool = False
    edits: int = 0


Search = Generator[list[str], Answers, list[Attempt]]
"""Yields texts, is sent their answers, and returns each head's finished attempt."""


def options_in(recipe: Recipe, text: str) -> dict[int, set[str]]:
    """What each word may become, by its place."""
    return {
        index: set(recipe.replacements(text, index, word)) - {word}
        for index, word in enumerate(Words.of(text).words)
        if word not in STOP_WORDS
    }


def search(recipe: Recipe, text: str, heads: Sequence[int]) -> Search:
    clean = Words.of(text)
    words, options = clean.words, options_in(recipe, text)

    def candidates(current: Words, index: int, edits: int = 0) -> dict[str, str]:
        """Each allowed text with the word that makes it, sorted, which is how ties are broken."""
        before, after = current.around(index)
        texts = sorted((before + word + after, word) for word in options[index])
        if (limit := recipe.max_edits) is None:
            return dict(texts)
        # Whole texts are only compared once the edits of their words could pass the limit.
        return {
            t: w
            for t, w in texts
            if edits + Levenshtein.distance(words[index], w) <= limit
            or Levenshtein.distance(text, t, score_cutoff=limit) <= limit
        }

    blanked = [UNKNOWN.join(clean.around(i)) for i in options if recipe.ranking != "replacement"]
    swaps = [candidates(clean, i) for i in options if recipe.ranking != "saliency"]
    groups = [[text], blanked, *swaps]
    answers = yield list(chain(*groups))
    start, importance, *swap_scores = (answers.score[span] for span in _spans(groups))
    if swaps:
        best = np.stack([scores.max(0, initial=-np.inf) for scores in swap_scores])
        importance = softmax(expit(importance), axis=0) * expit(best) if blanked else best
    ranked = np.array(list(options), int)[np.argsort(-importance, axis=0, kind="stable")]
    asked = len(answers.score)
    attempts = [Attempt(h, ranked[:, h].tolist(), clean, start[0, h], asked) for h in heads]

    for rank in range(len(options)):
        active = [attempt for attempt in attempts if not attempt.fooled]
        if not active:
            break
        offers = [candidates(a.current, a.order[rank], a.edits) for a in active]
        answers = yield list(chain(*offers))
        for attempt, offer, span in zip(active, offers, _spans(offers), strict=True):
            attempt.queries += len(offer)
            scores = answers.score[span, attempt.head]
            if offer and scores.max() > attempt.score:
                choice = int(scores.argmax())
                word = list(offer.values())[choice]
                attempt.current = attempt.current.replace(attempt.order[rank], word)
                attempt.edits += Levenshtein.distance(words[attempt.order[rank]], word)
                attempt.score = scores[choice]
                attempt.fooled = answers.fooled[span, attempt.head][choice]
    return attempts


def _spans(groups: Sequence[Collection[str]]) -> list[slice]:
    """Where each group lies once they are chained."""
    return [slice(*ends) for ends in pairwise(accumulate(map(len, groups), initial=0))]
