"""Frozen layers that keep their weights in oneDNN's order. Off a CPU they are the stock ones."""

from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

import torch
from torch import Tensor, nn

from svib.numerics import onednn

# Above this share of a batch, picking the rows out costs more than leaving the others in.
MOST_ROWS = 0.85

_wanted: ContextVar[Tensor | None] = ContextVar("wanted", default=None)


def row_gradient(total: Tensor, pixels: Tensor, wanted: Tensor, again: bool = False) -> Tensor:
    """The gradient of `total`, which the backbone's features of the images outside the mask
    `wanted` do not enter. A CPU skips their backward pass. `again` keeps the graph."""
    skip = pixels.is_cpu and wanted.sum() <= MOST_ROWS * len(wanted)
    token = _wanted.set(wanted if skip else None)
    try:
        return torch.autograd.grad(total, pixels, retain_graph=again)[0]
    finally:
        _wanted.reset(token)


def pack(model: nn.Module, rectified: set[nn.Module] | None = None) -> None:
    """Swap the layers of a frozen model. The convolutions in `rectified` take on a ReLU."""
    for name, layer in list(model.named_modules(remove_duplicate=False)):
        if type(layer) is nn.Linear:
            model.set_submodule(name, PackedLinear(layer))
        elif is_plain_convolution(layer):
            model.set_submodule(name, PackedConv(layer, layer in (rectified or ())))


def is_plain_convolution(layer: Any) -> bool:
    stock = type(layer) is nn.Conv2d
    return stock and layer.padding_mode == "zeros" and not isinstance(layer.padding, str)


class _Copies(dict[str, Tensor]):
    """Reordered weights, made on first use. They cannot be pickled, so a copy starts empty."""

    def __reduce__(self) -> tuple[Any, ...]:
        return _Copies, ()

    def of(self, name: str, make: Callable[[], Tensor]) -> Tensor:
        if name not in self:
            self[name] = make()
        return self[name]


class PackedLinear(nn.Linear):
    def __init__(self, layer: nn.Linear) -> None:
        super().__init__(layer.in_features, layer.out_features, device="meta")
        self.weight, self.bias, self._copies = layer.weight, layer.bias, _Copies()

    def forward(self, rows: Tensor, gelu: bool = False) -> Tensor:
        if not onednn.suits(rows) or (rows.requires_grad and torch.is_grad_enabled()):
            product = super().forward(rows)
            return nn.functional.gelu(product) if gelu else product
        weight = self._copies.of("", lambda: onednn.reordered_linear(self.weight))
        return onednn.linear(rows, weight, self.bias, gelu)


class PackedConv(nn.Conv2d):
    def __init__(self, layer: Any, relu: bool) -> None:
        geometry = layer.kernel_size, layer.stride, layer.padding, layer.dilation, layer.groups
        super().__init__(layer.in_channels, layer.out_channels, *geometry, device="meta")
        self.weight, self.bias, self._copies = layer.weight, layer.bias, _Copies()
        self.relu = relu

    def forward(self, images: Tensor) -> Tensor:
        if onednn.suits(images):
            convolved: Tensor = _Convolve.apply(images, self)
            return convolved
        return super().forward(images).relu_() if self.relu else super().forward(images)

    def push(self, images: Tensor) -> Tensor:
        return self._convolve(
            "push", lambda: self.weight, images, self.bias, self.padding, self.relu
        )

    def pull(self, gradient: Tensor, size: torch.Size) -> Tensor:
        """From the gradient before the ReLU to that of inputs [rows, *size]."""
        sides: Any = zip(self.kernel_size, self.dilation, self.padding, strict=True)
        padding = [(taps - 1) * apart - margin for taps, apart, margin in sides]
        if self.stride == (1, 1) and self.groups == 1 and min(padding) >= 0:

            def mirrored() -> Tensor:
                return self.weight.flip(2, 3).transpose(0, 1)

            return self._convolve("pull", mirrored, gradient, None, padding, relu=False)
        like = torch.empty(len(gradient), *size, memory_format=torch.channels_last)
        geometry = self.stride, self.padding, self.dilation, False, (0, 0), self.groups
        pulled: Tensor = torch.ops.aten.convolution_backward(
            gradient, like, self.weight, None, *geometry, (True, False, False)
        )[0]
        return pulled

    def _convolve(
        self,
        name: str,
        weight: Callable[[], Tensor],
        images: Tensor,
        bias: Tensor | None,
        padding: Any,
        relu: bool,
    ) -> Tensor:
        geometry = padding, self.stride, self.dilation, self.groups
        reordered = self._copies.of(
            name, lambda: onednn.reordered_convolution(weight(), geometry, images.shape)
        )
        return onednn.convolve(images, reordered, bias, geometry, relu)


class _Convolve(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, images: Tensor, layer: PackedConv) -> Tensor:
        output = layer.push(images)
        context.layer, context.shape = layer, images.shape
        context.save_for_backward(output if layer.relu else None)
        return output

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:
        (output,), wanted = context.saved_tensors, _wanted.get()

        def pulled(pick: Callable[[Tensor], Tensor]) -> Tensor:
            picked = pick(gradient)
            if output is not None:
                picked = torch.ops.aten.threshold_backward(picked, pick(output), 0)
            result: Tensor = context.layer.pull(picked, context.shape[1:])
            return result

        if wanted is None or len(wanted) != len(gradient):
            return pulled(lambda every: every), None
        whole = torch.empty(context.shape, memory_format=torch.channels_last)
        _by_row(whole).index_fill_(0, (~wanted).nonzero()[:, 0], 0)
        if len(rows := wanted.nonzero()[:, 0]):
            # One image alone would take other kernels, which round differently.
            twice = rows.expand(max(2, len(rows)))
            part = pulled(lambda every: _by_row(every).index_select(0, twice).permute(0, 3, 1, 2))
            _by_row(whole).index_copy_(0, rows, _by_row(part)[: len(rows)])
        return whole, None


def _by_row(images: Tensor) -> Tensor:
    """Channels-last images as they lie in memory, so that rows are copied whole."""
    return images.permute(0, 2, 3, 1)
