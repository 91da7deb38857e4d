"""Folding a frozen image model's BatchNorm, and then its ReLU, into the convolution before it."""

from collections import Counter
from copy import deepcopy
from typing import Any

from timm.layers.norm_act import BatchNormAct2d
from torch import fx, nn

from svib.models.backbones.packed import is_plain_convolution


class _Tracer(fx.Tracer):
    def is_leaf_module(self, module: nn.Module, name: str) -> bool:
        return isinstance(module, nn.BatchNorm2d) or not any(
            isinstance(inner, nn.Conv2d) for inner in module.modules() if inner is not module
        )


def fold(model: nn.Module, relu: bool) -> set[nn.Module]:
    """In place. With `relu`, gives the convolutions that now have to apply their ReLU."""
    rectified: set[nn.Module] = set()
    if not any(map(_is_foldable, model.modules())):
        return rectified
    following = _sole_readers(model)
    for name, after in following.items():
        conv: Any = model.get_submodule(name)
        norm: Any = model.get_submodule(after)
        if not is_plain_convolution(conv) or not _is_foldable(norm):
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


def _is_foldable(layer: Any) -> bool:
    return type(layer) in (nn.BatchNorm2d, BatchNormAct2d) and layer.running_mean is not None


def _sole_readers(model: nn.Module) -> dict[str, str]:
    """For each layer whose output only one other layer reads, that layer. Both run once,
    and under one name."""
    # Tracing leaves its placeholders in a model's caches, so it gets a copy, with the same weights.
    twin = deepcopy(model, {id(weight): weight for weight in model.parameters()})
    try:
        nodes = _Tracer().trace(twin).nodes
    except Exception:  # Its course depends on its input. It stays right, only slower.
        return {}
    runs = Counter(node.target for node in nodes if node.op == "call_module")
    names = Counter(layer for _, layer in model.named_modules(remove_duplicate=False))
    once = {
        node: str(node.target)
        for node in nodes
        if node.op == "call_module"
        and runs[node.target] == 1 == names[model.get_submodule(str(node.target))]
    }
    return {
        name: once[reader]
        for node, name in once.items()
        if len(node.users) == 1 and (reader := next(iter(node.users))) in once
    }
