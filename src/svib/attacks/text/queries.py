"""Answering the queries of many searches, with one backbone pass for each distinct sequence."""

from array import array
from collections import ChainMap
from collections.abc import Iterator, Sequence
from hashlib import sha256
from itertools import islice
from typing import cast

import numpy as np
import torch
from numpy.typing import NDArray

from svib.attacks.proposals import Assignment
from svib.attacks.text.search import Answers, Attempt, Recipe, Search, search
from svib.core.arrays import pack, unpack
from svib.models.backbones.text import TextBackbone
from svib.models.backbones.tokens import Tokens
from svib.models.classifier import Classifiers
from svib.numerics.precision import current

# Examples searched at once, to fill batches once few heads are left.
CPU_EXAMPLES = 4
GPU_EXAMPLES = 32
MAX_CACHED_VALUES = 2**26

type Features = dict[bytes, NDArray[np.float32]]
"""By the precision and the digest of a token sequence."""

type Memory = dict[bytes, NDArray[np.float32]]
"""Every head's logits for the token sequences that one example's search has asked about. Texts
that tokenise alike then score exactly alike, so rounding never passes for a gain."""


def ask(
    classifiers: Classifiers,
    requests: Sequence[tuple[Memory, list[str]]],
    store_first: bool = False,
) -> list[NDArray[np.float64]]:
    """Logits [texts, draws, heads, classes] for each request. With `store_first`, a search's first
    request, which is the same for every head, keeps its features in the store."""
    backbone = cast(TextBackbone, classifiers.backbone)
    precision = current().encode()
    new: list[tuple[Memory, bytes]] = []
    sequences: dict[bytes, Tokens] = {}
    features: Features = {}
    keys = []
    for memory, texts in requests:
        distinct = list(dict.fromkeys(texts))
        tokenised = backbone.tokenize(distinct)
        digests = [precision + sha256(array("I", tokens)).digest() for tokens in tokenised]
        by_digest = dict(zip(digests, tokenised, strict=True))
        if store_first and not memory:
            features |= _stored(classifiers, by_digest)
        sequences |= by_digest
        new += [(memory, key) for key in by_digest if key not in memory]
        key_of = dict(zip(distinct, digests, strict=True))
        keys.append([key_of[text] for text in texts])
    if new:
        features |= _features(
            classifiers, {key: sequences[key] for _, key in new if key not in features}
        )
        rows = torch.from_numpy(np.array([features[key] for _, key in new])).to(backbone.device)
        parts = [classifiers.logits(part) for part in rows.split(backbone.batch_size)]
        logits = torch.cat(parts, dim=2).movedim(2, 0).cpu().numpy()
        for (memory, key), row in zip(new, logits, strict=True):
            memory[key] = row
    nothing = np.empty((0, 1, len(classifiers), classifiers.classes))
    return [
        np.array([memory[key] for key in wanted], float) if wanted else nothing
        for (memory, _), wanted in zip(requests, keys, strict=True)
    ]


@torch.no_grad()
def _features(classifiers: Classifiers, sequences: dict[bytes, Tokens]) -> Features:
    backbone, seen = cast(TextBackbone, classifiers.backbone), classifiers.feature_cache or {}
    missing = [key for key in sequences if key not in seen]
    computed = backbone.encode([sequences[key] for key in missing]).cpu().numpy()
    known = ChainMap(_cached(classifiers, dict(zip(missing, computed, strict=True))), seen)
    return {key: known[key] for key in sequences}


def _stored(classifiers: Classifiers, sequences: dict[bytes, Tokens]) -> Features:
    if classifiers.stored_features is None:
        return {}

    def compute() -> bytes:
        return pack({"features": list(_features(classifiers, sequences).values())})

    stored = unpack(
        classifiers.stored_features(sha256(b"".join(sequences)).hexdigest()[:32], compute)
    )
    return _cached(classifiers, dict(zip(sequences, stored["features"], strict=True)))


def _cached(classifiers: Classifiers, features: Features) -> Features:
    # Full means closed, not recycled: the next attack starts from the first example again.
    if (
        classifiers.feature_cache is not None
        and len(classifiers.feature_cache) * classifiers.backbone.width < MAX_CACHED_VALUES
    ):
        classifiers.feature_cache.update(features)
    return features


def answer(logits: NDArray[np.float64], label: int, score: str) -> Answers:
    """A head that samples is scored on its expectation, and fooled only if every draw is."""
    mean = np.asarray(np.logaddexp.reduce(logits, axis=1))
    rivals = np.delete(mean, label, axis=-1)
    against = rivals.max(-1) if score == "margin" else np.logaddexp.reduce(rivals, axis=-1)
    return Answers(against - mean[..., label], (logits.argmax(-1) != label).all(1))


def run_searches(
    recipe: Recipe, classifiers: Classifiers, work: Assignment[list[str]]
) -> Iterator[tuple[int, list[Attempt]]]:
    """Each example's row and its heads' attempts, as they finish."""
    at_once = CPU_EXAMPLES if classifiers.backbone.device.type == "cpu" else GPU_EXAMPLES
    waiting = iter(work.todo.any(0).nonzero()[:, 0].tolist())
    running: dict[int, tuple[Search, Memory, list[str]]] = {}
    while True:
        for row in islice(waiting, at_once - len(running)):
            steps = search(recipe, work.inputs[row], work.todo[:, row].nonzero()[:, 0].tolist())
            running[row] = steps, {}, next(steps)
        if not running:
            return
        asked = [(memory, work.whole(row, texts)) for row, (_, memory, texts) in running.items()]
        replies = ask(classifiers, asked, store_first=True)
        for (row, (steps, memory, _)), logits in zip(list(running.items()), replies, strict=True):
            try:
                running[row] = (
                    steps,
                    memory,
                    steps.send(answer(logits, int(work.labels[row]), recipe.score)),
                )
            except StopIteration as finished:
                del running[row]
                yield row, finished.value
