"""DeepWordBug (Gao et al. 2018): one typo in each of the words that matter most."""

import random
import string
from collections.abc import Iterator
from functools import partial

from svib.attacks.base import Assignment, Budget, Proposal
from svib.attacks.text.budget import edit_ball
from svib.attacks.text.queries import propose_with
from svib.attacks.text.search import Recipe, options_in
from svib.attacks.text.words import characters, is_syllabic
from svib.classifier import Panel
from svib.config.attacks import DeepWordBugConfig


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


def recipe(config: DeepWordBugConfig) -> Recipe:
    return Recipe(partial(typos, config.seed), "saliency", config.score, config.max_edits)


def budgets(config: DeepWordBugConfig) -> list[Budget]:
    return [edit_ball(config.max_edits)]


def changeable(config: DeepWordBugConfig, panel: Panel | None, texts: list[str]) -> list[bool]:
    return [any(options_in(recipe(config), text).values()) for text in texts]


def propose(
    config: DeepWordBugConfig, panel: Panel, work: Assignment[list[str]]
) -> Iterator[Proposal[list[str]]]:
    return propose_with(recipe(config), panel, work)
