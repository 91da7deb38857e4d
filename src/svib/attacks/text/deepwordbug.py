"""DeepWordBug (Gao et al. 2018): one typo in each of the words that matter most."""

from svib.core.lazy import __lazy_modules__

import random
import string
from functools import partial

from svib.attacks.budgets import Budget, edit_ball
from svib.attacks.text.search import Recipe
from svib.attacks.text.word_search import WordSearch
from svib.attacks.text.words import characters, is_syllabic
from svib.core.section import Count, Seed


class DeepWordBug(WordSearch):
    max_edits: Count = 30
    seed: Seed = 0

    def recipe(self) -> Recipe:
        return Recipe(partial(typos, self.seed), "saliency", self.score, self.max_edits)

    def budgets(self) -> list[Budget]:
        return [edit_ball(self.max_edits)]


ATTACK = DeepWordBug


def typos(seed: int, text: str, index: int, word: str) -> list[str]:
    """A random swap, substitution, deletion and insertion.

    They are drawn from the arguments alone, so every head faces the same typos, in whatever
    order the examples come.
    """
    letters = characters(word)
    if len(letters) < 2 and not is_syllabic(word):
        return []
    draw = random.Random(f"{seed} {index} {text}")
    swap = draw.randrange(max(1, len(letters) - 1))
    substitute, delete, insert = (draw.randrange(len(letters)) for _ in range(3))

    def spliced(start: int, count: int, *new: str) -> str:
        return "".join([*letters[:start], *new, *letters[start + count :]])

    return [
        spliced(swap, 2, *letters[swap : swap + 2][::-1]),
        spliced(substitute, 1, draw.choice(string.ascii_letters)),
        spliced(delete, 1),
        spliced(insert, 0, draw.choice(string.ascii_letters)),
    ]
