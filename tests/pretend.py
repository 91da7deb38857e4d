"""A second device for machines without one: PyTorch's `meta`, with real numbers behind it.

As CUDA does, it refuses to mix with CPU tensors or to become NumPy. It counts the reads for which
a GPU would have to be waited for.
"""

from contextlib import contextmanager

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

DEVICE, CPU, aten = torch.device("meta"), torch.device("cpu"), torch.ops.aten
INDEXING = (aten.index, aten.index_put, aten.index_put_, aten._index_put_impl_)
READS = (aten._local_scalar_dense, aten.nonzero, aten.equal)


class Away(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    @staticmethod
    def __new__(cls, values):
        layout = {"strides": values.stride(), "storage_offset": values.storage_offset()}
        self = cls._make_wrapper_subclass(
            cls, values.shape, dtype=values.dtype, device=DEVICE, **layout
        )
        self.held = values
        return self

    def tolist(self):
        return self.cpu().tolist()

    @classmethod
    def __torch_dispatch__(cls, *call):
        raise RuntimeError("used outside pretending()")


class Operators(TorchDispatchMode):
    waits = 0

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        kwargs, kind = dict(kwargs or {}), operator.overloadpacket
        tensors = [x for x in tree_leaves((args, kwargs)) if isinstance(x, torch.Tensor)]
        away = any(isinstance(x, Away) for x in tensors)
        checked = [args[0], *args[2:3]] if kind in INDEXING else tensors
        strays = [x for x in checked if torch.is_tensor(x) and x.is_cpu and x.ndim]
        if away and strays and kind is not aten.copy_:
            raise RuntimeError(f"{operator} got tensors on two devices")
        stays = (kwargs.get("device") or (DEVICE if away else CPU)) == DEVICE
        masked = kind in INDEXING and any(i is not None and i.dtype == torch.bool for i in args[1])
        self.waits += away and (kind in READS or masked or not stays)
        if kwargs.get("device"):
            kwargs["device"] = CPU
        plain, options = tree_map_only(Away, lambda x: x.held, (args, kwargs))
        result = operator(*plain, **options)
        if kind.__name__.endswith("_") and result is not None:
            return args[0]
        return tree_map_only(torch.Tensor, Away, result) if stays else result


class Constructors(TorchFunctionMode):
    """These would drop their data before any operator sees it."""

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs = dict(kwargs or {})
        if function is torch.Tensor.new_tensor:
            return torch.tensor(args[1], dtype=args[0].dtype).to(args[0].device)
        if function in (torch.tensor, torch.as_tensor) and (device := kwargs.pop("device", None)):
            return function(*args, **kwargs).to(device)
        return function(*args, **kwargs)


@contextmanager
def pretending():
    with Constructors(), Operators() as operators:
        yield operators
