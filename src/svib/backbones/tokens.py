"""Truncated token ids of texts, fast for texts that differ in a few words."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import chain, islice
from typing import Any

from tokenizers.pre_tokenizers import BertPreTokenizer

Tokens = tuple[int, ...]


class Tokenizer:
    def __init__(self, tokenizer: Any, max_tokens: int) -> None:
        self.inner = tokenizer
        self.max_tokens = max_tokens
        # BERT's tokens never span a space, so each word can be tokenised once and remembered.
        self._by_word = (
            tokenizer.is_fast
            and isinstance(tokenizer.backend_tokenizer.pre_tokenizer, BertPreTokenizer)
            and tokenizer("")["input_ids"] == [tokenizer.cls_token_id, tokenizer.sep_token_id]
            and tokenizer.truncation_side == "right"
            and not any(" " in token for token in tokenizer.get_added_vocab())
        )
        self._word = lru_cache(maxsize=2**18)(self._tokenize_word)

    def __call__(self, texts: Sequence[str]) -> list[Tokens]:
        if not texts:
            return []
        if not self._by_word:
            encoded = self.inner(list(texts), truncation=True, max_length=self.max_tokens)
            return [tuple(ids) for ids in encoded["input_ids"]]
        first, last = self.inner.cls_token_id, self.inner.sep_token_id
        bodies = (chain.from_iterable(map(self._word, text.split(" "))) for text in texts)
        return [(first, *islice(body, self.max_tokens - 2), last) for body in bodies]

    def __reduce__(self) -> tuple[Any, ...]:
        # The cache cannot be pickled, and a classifier must survive a trip to a worker process.
        return Tokenizer, (self.inner, self.max_tokens)

    def _tokenize_word(self, word: str) -> Tokens:
        return tuple(self.inner.encode(word, add_special_tokens=False, verbose=False))
