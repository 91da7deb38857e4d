"""Running a training step as a CUDA graph, where launching its kernels costs more than they do."""

from collections import Counter
from collections.abc import Callable

import torch
from torch import Tensor

WARM_UP_CALLS = 2


class CudaGraph:
    """Calls `step`, and once it has warmed up on a shape of inputs, replays its graph instead.

    Whatever else `step` reads must be changed in place, or the graph will not see the change.
    """

    def __init__(self, step: Callable[..., None]) -> None:
        self._step = step
        self._calls: Counter[object] = Counter()
        self._graphs: dict[object, tuple[torch.cuda.CUDAGraph, list[Tensor]]] = {}
        self._stream = torch.cuda.Stream()

    def __call__(self, *inputs: Tensor) -> None:
        shapes = tuple(value.shape for value in inputs)
        self._calls[shapes] += 1
        if self._calls[shapes] <= WARM_UP_CALLS:
            # Libraries set themselves up for each stream, and may not do so during a capture.
            self._stream.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(self._stream):
                self._step(*inputs)
            torch.cuda.current_stream().wait_stream(self._stream)
            return
        if shapes not in self._graphs:
            graph, buffers = torch.cuda.CUDAGraph(), [value.clone() for value in inputs]
            with torch.cuda.graph(graph, stream=self._stream):
                self._step(*buffers)
            self._graphs[shapes] = graph, buffers
        graph, buffers = self._graphs[shapes]
        for buffer, value in zip(buffers, inputs, strict=True):
            buffer.copy_(value)
        graph.replay()
