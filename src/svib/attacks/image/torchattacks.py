"""Any attack of torchattacks, one head at a time."""

from svib.core.lazy import __lazy_modules__

import inspect
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor, nn

from svib.attacks.base import (
    ASSUMED_QUERIES,
    ASSUMED_STEPS,
    Access,
    ClassIndex,
    ImageAttack,
    LibraryAttack,
    Passes,
)
from svib.attacks.budgets import Budget, norm_ball
from svib.attacks.head_by_head import head_by_head
from svib.attacks.image.square import fit_to_any_shape
from svib.attacks.libraries import blamed_on, require
from svib.attacks.proposals import Assignment, Proposal
from svib.core.errors import UserError
from svib.core.section import choices
from svib.data.examples import Examples
from svib.models.classifier import Classifiers

# These hold kernels for exactly three channels.
COLOUR_ONLY = ("TIFGSM", "PIFGSM", "PIFGSMPP")


class Torchattacks(LibraryAttack, ImageAttack):
    inputs = ("image",)
    library = "torchattacks"

    target: ClassIndex | None = None

    @property
    def access(self) -> Access:
        if self.name in ("Square", "SPSA", "OnePixel", "Pixle", "GN", "VANILA"):
            return "black_box"
        return "one_step" if self.name in ("FGSM", "FFGSM") else "iterative"

    def target_class(self) -> int | None:
        return self.target

    def budgets(self) -> list[Budget]:
        """The attack's own `eps` in its own norm. One without a bound is measured in L2."""
        attack = self.build(nn.Linear(1, 1))
        radius = getattr(attack, "eps", None)
        if radius is None:
            return [norm_ball("l2")]
        norm = getattr(attack, "norm", "L2" if self.name.endswith("L2") else "Linf")
        with blamed_on(self):
            return [norm_ball(norm.lower(), float(radius))]

    def propose(
        self, classifiers: Classifiers, work: Assignment[Tensor]
    ) -> Iterator[Proposal[Tensor]]:
        as_colour = self.name in COLOUR_ONLY and work.inputs.shape[1] == 1

        def finish(pixels: Tensor) -> Tensor:
            return pixels.mean(1, keepdim=True) if as_colour else pixels

        def run(model: nn.Module, pixels: Tensor, labels: Tensor) -> list[Tensor]:
            outer = nn.Sequential(model).eval()
            outer.register_forward_pre_hook(lambda module, given: finish(*given))
            attack = self.build(outer, classifiers.classes)
            goal = labels if self.target is None else torch.full_like(labels, self.target)
            with blamed_on(self):
                return [finish(attack(pixels.repeat(1, 3 if as_colour else 1, 1, 1), goal))]

        return head_by_head(run, self.seed, classifiers, work)

    def passes(self, backbone: Any, sample: Examples) -> Passes:
        if self.access == "black_box":
            return Passes(forward=int(self.options.get("n_queries", ASSUMED_QUERIES)))
        return Passes(gradient=int(self.options.get("steps", ASSUMED_STEPS)))

    def build(self, model: nn.Module, classes: int = 10) -> Any:
        require(self.library)
        import torchattacks

        known: dict[str, Any] = {
            name: member
            for name, member in inspect.getmembers(torchattacks, inspect.isclass)
            if member.__module__.startswith("torchattacks.attacks.")
        }
        if self.name not in known:
            raise UserError(f"torchattacks has no {self.name}; {choices(self.name, known)}")
        accepted = list(inspect.signature(known[self.name]).parameters)[1:]
        for option in self.options:
            if option not in accepted:
                raise UserError(f"{self.name} has no option {option}; {choices(option, accepted)}")
        # Left alone, some attacks assume ten classes and seed from the clock.
        implied = {"n_classes": classes, "seed": self.seed}
        options = {key: value for key, value in implied.items() if key in accepted} | self.options
        with blamed_on(self):
            attack = known[self.name](model, **options)
            if self.target is not None:
                attack.set_mode_targeted_by_label(quiet=True)
        _mend(attack, classes)
        return attack


ATTACK = Torchattacks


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
