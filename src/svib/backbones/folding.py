"""Folding a frozen image model's BatchNorm, and then its ReLU, into the convolution before it."""

from collections import Counter
from typing import Any

from timm.layers.norm_act import BatchNormAct2d
from torch import fx, nn

from svib.backbones.packed import is_plain_convolution


class _Tracer(fx.Tracer):
    def is_leaf_module(self, module: nn.Module, name: str) -> bool:
        return isinstance(module, nn.BatchNorm2d) or not any(
            isinstance(inner, nn.Conv2d) for inner in module.modules() if inner is not module
        )


def fold(model: nn.Module, relu: bool) -> set[nn.Module]:
    """In place. With `relu`, gives the convolutions that now have to apply their ReLU."""
    rectified: set[nn.Module] = set()
    following = _sole_readers(model)
    for name, after in following.items():
        conv: Any = model.get_submodule(name)
        norm: Any = model.get_submodule(after)
        if not is_plain_convolution(conv) or type(norm) not in (nn.BatchNorm2d, BatchNormAct2d):
            continue
        model.set_submodule(name, conv := nn.utils.fuse_conv_bn_eval(conv, norm))
        if type(norm) is BatchNormAct2d:
            model.set_submodule(after, norm.act)
        else:
            model.set_submodule(after, nn.Identity())
        while type(model.get_submodule(after)) is nn.Identity and after in following:
            after = following[after]
        if relu and type(model.get_submodule(after)) is nn.ReLU:
            model.set_submodule(after, nn.Identity())
            rectified.add(conv)
    return rectified


def _sole_readers(model: nn.Module) -> dict[str, str]:
    """For each layer whose output only one other layer reads, that layer. Both run once."""
    try:
        nodes = _Tracer().trace(model).nodes
    except (TypeError, ValueError, RuntimeError, AssertionError):
        # The model's course depends on its input. It is still right, only slower.
        return {}
    runs = Counter(node.target for node in nodes if node.op == "call_module")
    once = {
        node: str(node.target)
        for node in nodes
        if node.op == "call_module" and runs[node.target] == 1
    }
    return {
        name: once[reader]
        for node, name in once.items()
        if len(node.users) == 1 and (reader := next(iter(node.users))) in once
    }
