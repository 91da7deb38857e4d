"""What gradient attacks raise. Logits are [images, classes]."""

import math

from torch import Tensor


def margin(logits: Tensor, labels: Tensor) -> Tensor:
    """The best wrong class's lead. Its gradient's direction ignores the logits' scale and shift."""
    rivals, true = _split(logits, labels)
    return rivals.amax(1) - true


def lead_of(logits: Tensor, classes: Tensor, labels: Tensor) -> Tensor:
    """Each image's lead of one class over its label."""
    return (logits.gather(1, classes[:, None]) - logits.gather(1, labels[:, None]))[:, 0]


def log_odds_against(logits: Tensor, labels: Tensor) -> Tensor:
    """Rises with the cross-entropy, so its gradient points the same way, but does not vanish
    when the softmax saturates."""
    rivals, true = _split(logits, labels)
    return rivals.logsumexp(1) - true


def rounding_margin(logits: Tensor) -> Tensor:
    """A lead that rounding in another batch cannot undo."""
    return 1e-4 * (logits.amax(1) - logits.amin(1)).detach()


def _split(logits: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
    index = labels.unsqueeze(1)
    return logits.scatter(1, index, -math.inf), logits.gather(1, index)[:, 0]
