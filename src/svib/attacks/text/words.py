"""Texts as words that can be replaced, with the word boundaries that TextAttack uses."""

import re
from dataclasses import dataclass

from rapidfuzz.distance import Levenshtein

# A word starts and ends with a letter, a digit or one of three look-alikes, and may hold
# ' - _ * @ in between.
_EDGE = r"(?:[^\W_]|[`\u02d7\u00d7])"
_WORD = re.compile(rf"({_EDGE}(?:['\-_*@]*{_EDGE})*)")


@dataclass(frozen=True)
class Words:
    """`pieces` alternates between what separates words and the words themselves."""

    pieces: tuple[str, ...]

    @classmethod
    def of(cls, text: str) -> "Words":
        return cls(tuple(_WORD.split(text)))

    @property
    def words(self) -> tuple[str, ...]:
        return self.pieces[1::2]

    @property
    def text(self) -> str:
        return "".join(self.pieces)

    def around(self, index: int) -> tuple[str, str]:
        """The text before and after word `index`."""
        return "".join(self.pieces[: 2 * index + 1]), "".join(self.pieces[2 * index + 2 :])

    def replace(self, index: int, word: str) -> "Words":
        return Words((*self.pieces[: 2 * index + 1], word, *self.pieces[2 * index + 2 :]))


def share_changed(clean: str, proposed: str) -> float:
    """Words replaced, removed or added, as a share of the clean text's words."""
    before, after = Words.of(clean).words, Words.of(proposed).words
    return Levenshtein.distance(before, after) / max(1, len(before))
