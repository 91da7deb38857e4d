"""Running a library's image attack on each head of a panel."""

from collections.abc import Callable, Iterator
from hashlib import sha256

import torch
from torch import Tensor, nn

from svib.attacks.base import Assignment, Proposal
from svib.attacks.libraries import seeded
from svib.classifier import Panel

# The libraries draw for a whole batch at once. Batches of a fixed size, filled in an order that
# follows from the pixels, keep results free of the device's batch size and the examples' order.
BATCH_SIZE = 32


def head_by_head(
    run: Callable[[nn.Module, Tensor, Tensor], list[Tensor]],
    seed: int,
    panel: Panel,
    work: Assignment[Tensor],
) -> Iterator[Proposal[Tensor]]:
    """`run(model, pixels, labels)` gives a batch for each variant of the attack."""
    device = panel.backbone.device
    digests = [sha256(image.numpy().tobytes()).digest() for image in work.inputs]
    order = torch.tensor(sorted(range(len(digests)), key=digests.__getitem__))
    for head, todo in enumerate(work.todo):
        wanted = order[todo[order]]
        for first in range(0, len(wanted), BATCH_SIZE):
            rows = wanted[first : first + BATCH_SIZE]
            pixels, labels = work.inputs[rows].to(device), work.labels[rows].to(device)
            with seeded(seed):
                batches = run(panel.classifier(head), pixels, labels)
            for variant, proposed in enumerate(batches):
                yield Proposal(torch.full_like(rows, head), rows, proposed.detach(), variant)
            work.advance(len(rows))
