"""What a stage declares. `dvc.yaml`, `svib plan` and the Python API all follow from that."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from svib.attacks.config import check_attacks
from svib.core.errors import UserError
from svib.core.paths import Layout
from svib.core.section import BadKey
from svib.data.examples import Dataset
from svib.objectives.base import HeadSpec
from svib.pipeline.executors.config import Placement
from svib.pipeline.executors.runner import Runner
from svib.pipeline.params import Task

# In the paths that a stage declares.
TASK = Layout("${item.task}")


@dataclass(frozen=True)
class Job:
    """One stage's run on the task `name`."""

    name: str
    task: Task
    placement: Placement
    paths: Layout
    store_runner: Runner | None = None

    @property
    def runner(self) -> Runner:
        assert self.store_runner, "the stage does not declare uses_store"
        return self.store_runner

    def key(self, section: str) -> str:
        """How a message names a part of this task's params."""
        return f"params.yaml: tasks.{self.name}.{section}"

    def check_attacks(self, dataset: Dataset) -> None:
        """For a source whose classes are known only once it is read."""
        try:
            check_attacks(self.task.attacks, dataset.inputs, len(dataset.classes))
        except BadKey as fault:
            raise UserError(f"{self.key(fault.key)}: {fault}") from None


@dataclass
class Forecast:
    """What the stages' plans share. `is_current` says whether DVC would skip the stage at hand.
    The others are left by one plan for the next."""

    is_current: bool = False
    untrained: list[HeadSpec] = field(default_factory=list)
    fresh: int = 0
    records: int = 0


class Cost(NamedTuple):
    """`memory` is what a run holds beside the models, and `disk` one copy of the results. Both
    are in bytes."""

    seconds: float
    memory: int = 0
    disk: int = 0


class Work(NamedTuple):
    """`cached` and `missing` count `unit`s. `cost` takes a `Timings`, and is of the missing.
    `note` is for the user."""

    unit: str
    cached: int
    missing: int
    cost: Callable[[Any], Cost]
    note: str = ""


@dataclass(frozen=True)
class Stage:
    """`run` writes the outputs. `plan` gets a runner that computes nothing and paths that are safe
    to write to, and leaves there what the store already has.

    `params` are the sections of the task that it reads. `outside` is what it reads that DVC cannot
    watch: `data`, `model`, or the plugins among the `objectives` or `attacks`. `outs`, `metrics`
    and `plots` are DVC's, with their options.
    """

    run: Callable[[Job], None]
    plan: Callable[[Job, Forecast], Iterable[Work]]
    params: tuple[str, ...] = ()
    outside: tuple[str, ...] = ()
    inputs: tuple[Path, ...] = ()
    outs: Mapping[Path, Mapping[str, Any]] = field(default_factory=dict)
    metrics: Mapping[Path, Mapping[str, Any]] = field(default_factory=dict)
    plots: Mapping[Path, Mapping[str, Any]] = field(default_factory=dict)
    uses_store: bool = False


def cached(*paths: Path) -> dict[Path, Mapping[str, Any]]:
    """Outputs that DVC's cache holds."""
    return {path: {} for path in paths}


def in_git(*paths: Path, **options: Any) -> dict[Path, Mapping[str, Any]]:
    return {path: {"cache": False, **options} for path in paths}
