"""Texts as words that can be replaced, by Unicode's rules. English is cut as TextAttack cuts it."""

from dataclasses import dataclass

import regex
from rapidfuzz.distance import Levenshtein

# In a script without spaces each character is a word, except in a run of katakana.
_UNSPACED = r"[[\p{Ideographic}\p{Hiragana}\p{lb=SA}]&&[\p{L}\p{N}]]"
_MARKS = r"[\p{M}\u200c\u200d]*"
# A word starts and ends with a letter, a digit or one of three look-alikes, and may hold
# ' - _ * @ in between, or what Catalan and Hebrew put there.
_EDGE = rf"[[\p{{L}}\p{{N}}`\u02d7\u00d7]--{_UNSPACED}--\p{{wb=Katakana}}]++{_MARKS}"
_WORD = regex.compile(
    rf"(?V1)({_EDGE}(?:['\-_*@\u00b7\u05f3\u05f4]*{_EDGE})*"
    rf"|(?:\p{{wb=Katakana}}{_MARKS})+|{_UNSPACED}{_MARKS})"
)
_SYLLABLE = regex.compile(rf"(?V1)[{_UNSPACED}\p{{wb=Katakana}}\p{{Hangul}}]")


def characters(word: str) -> list[str]:
    """Each with its combining marks."""
    return list(word) if word.isascii() else regex.findall(r"\X", word)


def is_syllabic(word: str) -> bool:
    """Whether one character of its script can carry a meaning."""
    return bool(_SYLLABLE.match(word))


def without_marks(text: str) -> str:
    """As TextAttack sees it, where a combining mark ends a word."""
    return text if text.isascii() else regex.sub(r"[\p{M}\u200c\u200d\u00b7]", " ", text)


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
