"""Truncated token ids of texts, fast for texts that differ in a few words."""

from collections.abc import Sequence
from copy import deepcopy
from functools import cached_property, lru_cache
from itertools import chain, islice
from typing import Any

from tokenizers.pre_tokenizers import BertPreTokenizer

from svib.data.pairs import JOINT, sides

Tokens = tuple[int, ...]
"""Each is a token's id, plus `SEGMENT` times its type where a pair of texts has types."""

SEGMENT = 2**24


class Tokenizer:
    def __init__(self, tokenizer: Any, max_tokens: int, lowers: bool = False) -> None:
        self.inner, self.max_tokens, self.lowers = tokenizer, max_tokens, lowers
        # BERT's tokens never span a space, so a part of a text is tokenised once and remembered.
        self._by_word = (
            tokenizer.is_fast
            and isinstance(tokenizer.backend_tokenizer.pre_tokenizer, BertPreTokenizer)
            and tokenizer("")["input_ids"] == [tokenizer.cls_token_id, tokenizer.sep_token_id]
            and tokenizer.truncation_side == "right"
            and not any(" " in token for token in tokenizer.get_added_vocab())
        )
        self._word = lru_cache(maxsize=2**18)(self._tokenize_word)
        self._sentence = lru_cache(maxsize=2**13)(self._tokenize_sentence)

    def __call__(self, texts: Sequence[str]) -> list[Tokens]:
        if not texts:
            return []
        if any(JOINT in text for text in texts):
            return self._pairs(texts)
        texts = [text.lower() for text in texts] if self.lowers else texts
        if not self._by_word:
            encoded = self.inner(list(texts), truncation=True, max_length=self.max_tokens)
            return [tuple(ids) for ids in encoded["input_ids"]]
        first, last = self.inner.cls_token_id, self.inner.sep_token_id
        bodies = (chain.from_iterable(map(self._sentence, _sentences(text))) for text in texts)
        return [(first, *islice(body, self.max_tokens - 2), last) for body in bodies]

    def parts(self, parts: Sequence[str]) -> list[Tokens]:
        """Of parts of a text that follow a space, without special tokens and whole."""
        spaced = [" " + (part.lower() if self.lowers else part).rstrip(" ") for part in parts]
        if not self.inner.is_fast:
            return [tuple(self.inner.encode(part, add_special_tokens=False)) for part in spaced]
        encoded = self._backend.encode_batch_fast(spaced, add_special_tokens=False)
        return [tuple(each.ids) for each in encoded]

    def __reduce__(self) -> tuple[Any, ...]:
        # The cache cannot be pickled, and a classifier must survive a trip to a worker process.
        return Tokenizer, (self.inner, self.max_tokens, self.lowers)

    def _pairs(self, texts: Sequence[str]) -> list[Tokens]:
        """The longer text of a pair is cut first."""
        if not all(JOINT in text for text in texts):
            return [self([text])[0] for text in texts]
        first, second = zip(*(sides(t.lower() if self.lowers else t) for t in texts), strict=True)
        encoded = self.inner(list(first), list(second), truncation=True, max_length=self.max_tokens)
        if "token_type_ids" not in encoded:
            return [tuple(ids) for ids in encoded["input_ids"]]
        return [
            tuple(token + SEGMENT * kind for token, kind in zip(*pair, strict=True))
            for pair in zip(encoded["input_ids"], encoded["token_type_ids"], strict=True)
        ]

    @cached_property
    def _backend(self) -> Any:
        """A copy, since each call of `inner` leaves its truncation and padding set."""
        backend = deepcopy(self.inner.backend_tokenizer)
        backend.no_truncation()
        backend.no_padding()
        backend.encode_special_tokens = self.inner.split_special_tokens
        return backend

    def _tokenize_sentence(self, sentence: str) -> Tokens:
        return tuple(chain.from_iterable(map(self._word, sentence.split(" "))))

    def _tokenize_word(self, word: str) -> Tokens:
        return tuple(self._backend.encode(word, add_special_tokens=False).ids)


def _sentences(text: str) -> list[str]:
    """Cut at spaces only."""
    return text.replace(". ", ".  ").split("  ")
