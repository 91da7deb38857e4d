"""DeepWordBug (Gao et al. 2018): one typo in each of the words that matter most."""

import random
import string
from collections.abc import Iterator
from functools import partial

from svib.attacks.base import Assignment, Budget, Proposal
from svib.attacks.text.budget import edit_ball
from svib.attacks.text.queries import propose_with
from svib.attacks.text.search import Recipe
from svib.classifier import Panel
from svib.config.attacks import DeepWordBugConfig


def typos(seed: int, text: str, index: int, word: str) -> list[str]:
    """A random swap, substitution, deletion and insertion.

    They are drawn from the arguments alone, so every head faces the same typos, in whatever
    order the examples come.
    """
    if len(word) < 2:
        return []
    draw = random.Random(f"{seed} {index} {text}")
    swap = draw.randrange(len(word) - 1)
    substitute, delete, insert = (draw.randrange(len(word)) for _ in range(3))
    return [
        word[:swap] + word[swap + 1] + word[swap] + word[swap + 2 :],
        word[:substitute] + draw.choice(string.ascii_letters) + word[substitute + 1 :],
        word[:delete] + word[delete + 1 :],
        word[:insert] + draw.choice(string.ascii_letters) + word[insert:],
    ]


def recipe(config: DeepWordBugConfig) -> Recipe:
    return Recipe(partial(typos, config.seed), "saliency", config.score, config.max_edits)


def budgets(config: DeepWordBugConfig) -> list[Budget]:
    return [edit_ball(config.max_edits)]


def propose(
    config: DeepWordBugConfig, panel: Panel, work: Assignment[list[str]]
) -> Iterator[Proposal[list[str]]]:
    return propose_with(recipe(config), panel, work)
