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
from torch import Tensor

from svib.attacks.base import Assignment, Proposal
from svib.attacks.text.search import Answers, Attempt, Recipe, Search, search
from svib.backbones.text import TextBackbone
from svib.backbones.tokens import Tokens
from svib.classifier import Panel

# Examples searched at once, to fill batches once few heads are left.
CPU_EXAMPLES = 4
GPU_EXAMPLES = 32
MAX_SEEN_VALUES = 2**26


Memory = dict[bytes, NDArray[np.float32]]
"""Every head's logits for the token sequences that one example's search has asked about. Texts
that tokenise alike then score exactly alike, so rounding never passes for a gain."""


def ask(panel: Panel, requests: Sequence[tuple[Memory, list[str]]]) -> list[NDArray[np.float64]]:
    """Logits [texts, draws, heads, classes] for each request."""
    backbone = cast(TextBackbone, panel.backbone)
    new: list[tuple[Memory, bytes]] = []
    sequences: dict[bytes, Tokens] = {}
    keys = []
    for memory, texts in requests:
        distinct = list(dict.fromkeys(texts))
        tokenised = backbone.tokenize(distinct)
        digests = [sha256(array("I", tokens)).digest() for tokens in tokenised]
        sequences.update(zip(digests, tokenised, strict=True))
        new += [(memory, key) for key in dict.fromkeys(digests) if key not in memory]
        key_of = dict(zip(distinct, digests, strict=True))
        keys.append([key_of[text] for text in texts])
    if new:
        features = _features(panel, [key for _, key in new], sequences)
        parts = [panel.rehearse(part) for part in features.split(backbone.batch_size)]
        logits = torch.cat(parts, dim=2).movedim(2, 0).cpu().numpy()
        for (memory, key), row in zip(new, logits, strict=True):
            memory[key] = row
    nothing = np.empty((0, 1, len(panel), panel.classes))
    return [
        np.array([memory[key] for key in wanted], float) if wanted else nothing
        for (memory, _), wanted in zip(requests, keys, strict=True)
    ]


@torch.no_grad()
def _features(panel: Panel, keys: list[bytes], sequences: dict[bytes, Tokens]) -> Tensor:
    backbone = cast(TextBackbone, panel.backbone)
    seen = {} if panel.seen is None else panel.seen
    missing = [key for key in dict.fromkeys(keys) if key not in seen]
    computed = backbone.encode([sequences[key] for key in missing]).cpu().numpy()
    known = ChainMap(dict(zip(missing, computed, strict=True)), seen)
    # Full means closed, not recycled: the next attack starts from the first example again.
    if len(seen) * backbone.width < MAX_SEEN_VALUES:
        seen.update(known.maps[0])
    return torch.from_numpy(np.array([known[key] for key in keys])).to(backbone.device)


def answer(logits: NDArray[np.float64], label: int, score: str) -> Answers:
    """A head that samples is scored on its expectation, and fooled only if every draw is."""
    mean = np.logaddexp.reduce(logits, axis=1)
    rivals = np.delete(mean, label, axis=-1)
    against = rivals.max(-1) if score == "margin" else np.logaddexp.reduce(rivals, axis=-1)
    return Answers(against - mean[..., label], (logits.argmax(-1) != label).all(1))


def run_searches(
    recipe: Recipe, panel: Panel, work: Assignment[list[str]]
) -> Iterator[tuple[int, list[Attempt]]]:
    """Each example's row and its heads' attempts, as they finish."""
    at_once = CPU_EXAMPLES if panel.backbone.device.type == "cpu" else GPU_EXAMPLES
    waiting = iter(work.todo.any(0).nonzero()[:, 0].tolist())
    running: dict[int, tuple[Search, Memory, list[str]]] = {}
    while True:
        for row in islice(waiting, at_once - len(running)):
            steps = search(recipe, work.inputs[row], work.todo[:, row].nonzero()[:, 0].tolist())
            running[row] = steps, {}, next(steps)
        if not running:
            return
        replies = ask(panel, [(memory, texts) for _, memory, texts in running.values()])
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


def propose_with(
    recipe: Recipe, panel: Panel, work: Assignment[list[str]]
) -> Iterator[Proposal[list[str]]]:
    for row, attempts in run_searches(recipe, panel, work):
        heads = torch.tensor([attempt.head for attempt in attempts])
        texts = [attempt.current.text for attempt in attempts]
        queries = [attempt.queries for attempt in attempts]
        yield Proposal(heads, torch.full_like(heads, row), texts, queries=queries)
        work.advance(len(attempts))
