"""The libraries' Square attack on images of any shape.

Both write its first pattern and its windows past the edge of many images, square ones included.
"""

from itertools import count
from typing import Any
from unittest.mock import patch

from torch import Tensor
from torch.nn import functional as F

# In L2, the first pattern has so many tiles from top to bottom, and a window is at least so wide.
TILES, LEAST_WINDOW = 5, 3


def fit_to_any_shape(square: Any) -> None:
    """The search runs on a canvas that fits, whose margin the model never sees and no budget is
    spent on. Where the library's search works, nothing changes."""
    search, judge, share = square.attack_single_run, square.margin_and_loss, square.p_selection
    scaling = "normalize_delta" if hasattr(square, "normalize_delta") else "normalize"
    scale = getattr(square, scaling)

    def fitted(images: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
        height, width = images.shape[-2:]
        rows, columns = _canvas(height, width) if square.norm == "L2" else (height, width)
        side = min(rows, columns)
        side -= square.norm == "L2" and side % 2 == 0  # There a window's side is odd.

        def padded(real: Tensor) -> Tensor:
            return F.pad(real, (0, columns - width, 0, rows - height))

        def cut(canvas: Tensor) -> Tensor:
            return canvas[..., :height, :width].contiguous()

        swapped = {
            "margin_and_loss": lambda canvas, labels: judge(cut(canvas), labels),
            "p_selection": lambda step: min(share(step), side**2 / (rows * columns)),
            scaling: lambda change: scale(padded(cut(change))),
        }
        with patch.dict(vars(square), swapped):
            queries, found = search(padded(images), labels)
        return queries, cut(found)

    square.attack_single_run = fitted


def _canvas(height: int, width: int) -> tuple[int, int]:
    """The least that the first pattern fits on."""

    def fits(length: int, rows: int) -> bool:
        tile, start = rows // TILES, rows % TILES // 2
        return tile == 1 or (length >= tile and start <= length % tile)

    rows = next(rows for rows in count(max(height, TILES)) if fits(rows, rows))
    return rows, next(columns for columns in count(max(width, LEAST_WINDOW)) if fits(columns, rows))
