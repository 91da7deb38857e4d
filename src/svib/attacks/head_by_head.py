"""Running a library's or the user's attack on one head at a time."""

from collections.abc import Callable, Iterator
from functools import partial
from hashlib import sha256
from typing import Any

import torch
from torch import Tensor, nn

from svib.attacks.libraries import seeded
from svib.attacks.proposals import Assignment, Proposal
from svib.models.classifier import Classifiers

# The libraries draw for a whole batch at once. Batches of a fixed size, filled in an order that
# follows from the inputs, keep results free of the device's batch size and the examples' order.
BATCH_SIZE = 32


def head_by_head(
    run: Callable[[nn.Module, Any, Tensor], list[Any]],
    seed: int,
    classifiers: Classifiers,
    work: Assignment[Any],
) -> Iterator[Proposal[Any]]:
    """`run(model, inputs, labels)` gives a batch for each variant of the attack."""
    device, is_text = classifiers.backbone.device, isinstance(work.inputs, list)
    contents = (row.encode() if is_text else row.numpy().tobytes() for row in work.inputs)
    digests = [sha256(content).digest() for content in contents]
    order = torch.tensor(sorted(range(len(digests)), key=digests.__getitem__))
    size = 1 if work.pairs else BATCH_SIZE  # The model holds the other text of one pair.
    for head, todo in enumerate(work.todo):
        wanted = order[todo[order]]
        for first in range(0, len(wanted), size):
            rows, model = wanted[first : first + size], classifiers.classifier(head)
            if work.pairs:
                model.register_forward_pre_hook(partial(_with_other_side, work, int(rows)))
            if is_text:
                inputs = [work.inputs[row] for row in rows]
            else:  # Image files come with their channels last in memory, where `view` fails.
                inputs = work.inputs[rows].contiguous().to(device)
            with seeded(seed):
                batches = run(model, inputs, work.labels[rows].to(device))
            for variant, proposed in enumerate(batches):
                proposed = proposed if is_text else proposed.detach()
                yield Proposal(torch.full_like(rows, head), rows, proposed, variant)
            work.advance(len(rows))


def _with_other_side(work: Assignment[Any], row: int, model: nn.Module, given: Any) -> Any:
    return (work.whole(row, given[0]),)
