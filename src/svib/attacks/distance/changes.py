"""The single changes that a part of a text allows, with the tokens that each one makes."""

import string
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import chain
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from svib.attacks.text.lexicon import STOP_WORDS, synonyms
from svib.attacks.text.pwws import swapped_words
from svib.attacks.text.words import Words
from svib.data.pairs import JOINT
from svib.models.backbones.tokens import Tokenizer

ALPHABET = string.ascii_lowercase + string.digits + " " + string.punctuation
# Digits and marks all split a word in the same way, so on a long text a few stand for them.
SHORT_ALPHABET = string.ascii_lowercase + "0 .?!-*"
# Of other scripts, the commonest characters of the text itself.
MOST_FOREIGN = 40
# A longer word is cut, since its changes would grow with the square of its length.
LONGEST_PART = 32


class Changes(NamedTuple):
    """What one part can become. `tokens` has those of each in turn, each run ended by -1."""

    parts: list[str]
    tokens: NDArray[np.int32]


def parts_of(text: str, norm: str) -> list[str]:
    """Each word with what follows it. Joined, they give the text."""
    start, *pieces = Words.of(text).pieces
    parts = [start, *map("".join, zip(pieces[::2], pieces[1::2], strict=True))]
    if norm == "edits":
        parts = [p[i : i + LONGEST_PART] for p in parts for i in range(0, len(p), LONGEST_PART)]
    return [part for part in parts if part] or [""]


def alphabet_of(text: str, whole: bool) -> str:
    foreign = {c for c in text if not c.isascii() and c.isalpha() and not c.isupper()}
    common = sorted(foreign, key=lambda character: (-text.count(character), character))
    return (ALPHABET if whole else SHORT_ALPHABET) + "".join(sorted(common[:MOST_FOREIGN]))


@lru_cache(maxsize=2**13)
def edits(tokenizer: Tokenizer, part: str, alphabet: str) -> Changes:
    """One for each distinct sequence of tokens. `joined` has the edit of a final space."""
    edited = [new for new in _one_edit(part, alphabet) if new.count(JOINT) == part.count(JOINT)]
    return _distinct(tokenizer, part, [e for e in edited if e[-1:] == " " or part[-1:] != " "])


@lru_cache(maxsize=2**13)
def swaps(tokenizer: Tokenizer, part: str) -> Changes:
    """Of the part's word for a synonym, as PWWS allows them."""
    words = Words.of(part)
    options = synonyms(words.words[0]) if set(words.words[:1]) - STOP_WORDS else ()
    swapped = (words.replace(0, word).text for word in sorted(options))
    return _distinct(tokenizer, part, [new for new in swapped if swapped_words(part, new) == 1])


@lru_cache(maxsize=2**13)
def joined(tokenizer: Tokenizer, part: str, following: str, alphabet: str) -> Changes:
    """The part's final space deleted or replaced, with the tokens of both parts together."""
    parts = [part[:-1] + new for new in ("", *alphabet.replace(" ", ""))] * (part[-1:] == " ")
    return Changes(parts, in_runs(tokenizer.parts([new + following for new in parts])))


@lru_cache(maxsize=2**13)
def tokens_of(tokenizer: Tokenizer, part: str) -> NDArray[np.int32]:
    return in_runs(tokenizer.parts([part]))


def in_runs(sequences: Sequence[tuple[int, ...]]) -> NDArray[np.int32]:
    return np.fromiter(chain.from_iterable((*tokens, -1) for tokens in sequences), np.int32)


def _one_edit(part: str, alphabet: str) -> Iterator[str]:
    for place in range(len(part) + 1):
        before, after = part[:place], part[place:]
        yield before + after[1:]
        for character in alphabet:
            yield before + character + after[1:]
            yield before + character + after


def _distinct(tokenizer: Tokenizer, part: str, changed: list[str]) -> Changes:
    changed = list(dict.fromkeys([part, *changed]))
    first: dict[tuple[int, ...], str] = {}
    for tokens, new in zip(tokenizer.parts(changed), changed, strict=True):
        first.setdefault(tokens, new)
    return Changes(list(first.values())[1:], in_runs(list(first)[1:]))
