"""A plugin's function as an attack, one head at a time."""

from svib.core.lazy import __lazy_modules__

from collections.abc import Callable, Iterator
from copy import deepcopy
from typing import Any, Literal

from pydantic import Field
from torch import Tensor, nn

from svib.attacks.base import Access, EpsilonAttack, Options
from svib.attacks.budgets import Budget, edit_ball, norm_ball
from svib.attacks.head_by_head import head_by_head
from svib.attacks.libraries import seeded
from svib.attacks.proposals import Assignment, Proposal
from svib.core.errors import UserError
from svib.core.plugins import Plugin
from svib.core.section import BadKey, Seed
from svib.models.classifier import Classifiers


class FunctionAttack(EpsilonAttack):
    function: Callable[..., Any] = Field(exclude=True)
    norm: Literal["linf", "l2", "l1", "edits"] = "linf"
    search: Access = "iterative"
    options: Options = Field(default_factory=dict)
    seed: Seed = 0

    @property
    def access(self) -> Access:
        return self.search

    def check_inputs(self, inputs: str, key: str) -> None:
        if (inputs == "text") != (self.norm == "edits"):
            norms = "edits" if inputs == "text" else "linf, l2 or l1"
            raise BadKey(f"{key}.norm", f"should be {norms}, since the data is {inputs}")

    def check_setup(self) -> None:
        if isinstance(self.function, Plugin):
            self.function.check(["model", "inputs", "labels", "epsilon"], self.options)

    def budgets(self) -> list[Budget]:
        if self.norm == "edits":
            return [edit_ball(epsilon) for epsilon in self.epsilon]
        return [norm_ball(self.norm, epsilon) for epsilon in self.epsilon]

    def propose(self, classifiers: Classifiers, work: Assignment[Any]) -> Iterator[Proposal[Any]]:
        def attacked(model: nn.Module, clean: Any, labels: Tensor, epsilon: float) -> Any:
            # Copies, since it may work in place. Seeded anew for each epsilon.
            with seeded(self.seed):
                found = self.function(model, *deepcopy((clean, labels)), epsilon, **self.options)
            if isinstance(clean, list):
                fits = isinstance(found, list) and len(found) == len(clean)
                fits = fits and all(isinstance(text, str) for text in found)
                wanted = f"a list of {len(clean)} strings"
            else:
                fits = isinstance(found, Tensor) and found.shape == clean.shape
                wanted = f"a tensor of shape {list(clean.shape)}"
            if not fits:
                raise UserError(f"your attack should return {wanted}, like its inputs")
            return found if isinstance(found, list) else found.to(clean)

        def run(model: nn.Module, clean: Any, labels: Tensor) -> list[Any]:
            return [attacked(model, clean, labels, epsilon) for epsilon in self.epsilon]

        return head_by_head(run, self.seed, classifiers, work)
