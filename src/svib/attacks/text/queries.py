"""Answering the queries of many searches, with one backbone pass for each distinct sequence."""

from array import array
from collections.abc import Iterator, Sequence
from hashlib import sha256
from itertools import islice
from typing import cast

import numpy as np
import torch
from numpy.typing import NDArray

from svib.attacks.base import Assignment, Proposal
from svib.attacks.text.search import Answers, Attempt, Recipe, Search, search
from svib.backbones.text import TextBackbone
from svib.backbones.tokens import Tokens
from svib.classifier import Panel

# Examples searched at once, to fill batches once few heads are left.
CPU_EXAMPLES = 4
GPU_EXAMPLES = 32


Memory = dict[bytes, NDArray[np.float32]]
"""Every head's logits for the token sequences that one example's search has asked about. Texts
that tokenise alike then score exactly alike, so rounding never passes for a gain."""


def ask(panel: Panel, requests: Sequence[tuple[Memory, list[str]]]) -> list[NDArray[np.float64]]:
    """Logits [texts, heads, classes] for each request."""
    backbone = cast(TextBackbone, panel.backbone)
    new: list[tuple[Memory, bytes, Tokens]] = []
    keys = []
    for memory, texts in requests:
        distinct = list(dict.fromkeys(texts))
        sequences = backbone.tokenize(distinct)
        digests = [sha256(array("I", tokens)).digest() for tokens in sequences]
        unique = dict(zip(digests, sequences, strict=True))
        new += [(memory, key, tokens) for key, tokens in unique.items() if key not in memory]
        key_of = dict(zip(distinct, digests, strict=True))
        keys.append([key_of[text] for text in texts])
    if new:
        with torch.no_grad():
            features = backbone.encode([tokens for *_, tokens in new])
            parts = [panel.logits(part) for part in features.split(backbone.batch_size)]
        logits = torch.cat(parts, dim=1).transpose(0, 1).cpu().numpy()
        for (memory, key, _), row in zip(new, logits, strict=True):
            memory[key] = row
    return [
        np.array([memory[key] for key in wanted], float).reshape(-1, len(panel), panel.classes)
        for (memory, _), wanted in zip(requests, keys, strict=True)
    ]


def judge(logits: NDArray[np.float64], label: int) -> Answers:
    log_odds = np.logaddexp.reduce(np.delete(logits, label, axis=-1), axis=-1) - logits[..., label]
    return Answers(log_odds, logits.argmax(-1) != label)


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
                running[row] = steps, memory, steps.send(judge(logits, int(work.labels[row])))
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
