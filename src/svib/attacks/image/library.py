"""Any attack of torchattacks, one head at a time."""

import inspect
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor, nn

from svib.attacks.base import Assignment, Budget, Proposal
from svib.attacks.head_by_head import head_by_head
from svib.attacks.image.budget import norm_ball
from svib.attacks.image.square import fit_to_any_shape
from svib.attacks.libraries import blamed_on, require
from svib.classifier import Panel
from svib.config.attacks import TorchattacksConfig
from svib.config.section import choices
from svib.errors import UserError

# These hold kernels for exactly three channels.
COLOUR_ONLY = ("TIFGSM", "PIFGSM", "PIFGSMPP")


class _ToGrey(nn.Module):
    def forward(self, pixels: Tensor) -> Tensor:
        return pixels.mean(1, keepdim=True)


def build(config: TorchattacksConfig, model: nn.Module, classes: int = 10) -> Any:
    require("torchattacks")
    import torchattacks

    known: dict[str, Any] = {
        name: member
        for name, member in inspect.getmembers(torchattacks, inspect.isclass)
        if member.__module__.startswith("torchattacks.attacks.")
    }
    if config.name not in known:
        raise UserError(f"torchattacks has no {config.name}; {choices(config.name, known)}")
    accepted = list(inspect.signature(known[config.name]).parameters)[1:]
    for option in config.options:
        if option not in accepted:
            raise UserError(f"{config.name} has no option {option}; {choices(option, accepted)}")
    # Left alone, some attacks assume ten classes and seed from the clock.
    implied = {"n_classes": classes, "seed": config.seed}
    options = {key: value for key, value in implied.items() if key in accepted} | config.options
    with blamed_on(config):
        attack = known[config.name](model, **options)
        if config.target is not None:
            attack.set_mode_targeted_by_label(quiet=True)
    _mend(attack, classes)
    return attack


def _mend(attack: Any, classes: int) -> None:
    """Where the library takes CIFAR's square images and ten classes for granted."""
    name = type(attack).__name__
    if name == "AutoAttack":
        for part in attack._autoattack.attacks:
            _mend(part, classes)
    elif name == "Square":
        fit_to_any_shape(attack)
    elif name == "JSMA" and not attack.targeted:
        attack.set_mode_targeted_by_function(lambda _, labels: (labels + 1) % classes, quiet=True)
    elif name == "Pixle":  # It draws a column and a row, and uses them as a row and a column.
        draw = attack.get_pixel_mapping
        attack.get_pixel_mapping = lambda *given, **named: [p[::-1] for p in draw(*given, **named)]
    elif name in ("EADEN", "EADL1"):  # Their first step moves the image that they clip around.
        search = attack.forward
        attack.forward = lambda *given: search(*given).clamp(0, 1)


def budgets(config: TorchattacksConfig) -> list[Budget]:
    """The attack's own `eps` in its own norm. One without a bound is measured in L2."""
    attack = build(config, nn.Linear(1, 1))
    radius = getattr(attack, "eps", None)
    if radius is None:
        return [norm_ball("l2")]
    norm = getattr(attack, "norm", "L2" if config.name.endswith("L2") else "Linf")
    with blamed_on(config):
        return [norm_ball(norm.lower(), float(radius))]


def propose(
    config: TorchattacksConfig, panel: Panel, work: Assignment[Tensor]
) -> Iterator[Proposal[Tensor]]:
    as_colour = config.name in COLOUR_ONLY and work.inputs.shape[1] == 1
    finish = _ToGrey() if as_colour else nn.Identity()

    def run(model: nn.Module, pixels: Tensor, labels: Tensor) -> list[Tensor]:
        attack = build(config, nn.Sequential(finish, model).eval(), panel.classes)
        goal = labels if config.target is None else torch.full_like(labels, config.target)
        with blamed_on(config):
            return [finish(attack(pixels.repeat(1, 3 if as_colour else 1, 1, 1), goal))]

    return head_by_head(run, config.seed, panel, work)
