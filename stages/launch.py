"""What every stage script shares. Import it before `svib`."""

import os
import sys
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from importlib.metadata import distributions
from pathlib import Path

# A queued experiment runs in a copy of the project. It must use that copy's code, where an
# editable install would hand it the workspace's.
sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "src"))
# PyTorch's idle threads would otherwise spin for milliseconds, and two experiments on the same
# cores would each take over ten times as long.
os.environ.setdefault("GOMP_SPINCOUNT", "2000")

# A project from `svib init` has no src/. These scripts are then for the svib that wrote them.
if (stamp := Path(__file__).with_name("version.txt")).exists():
    written = stamp.read_text("utf-8").strip()
    if not (installed := [found.version for found in distributions(name="svib")]):
        sys.exit(f"{sys.executable} has no svib; activate the environment that has it")
    if installed[0] != written:
        sys.exit(
            f"svib {written} wrote this project, and {installed[0]} is installed; to upgrade it, "
            "remove dvc.yaml and stages/, and run `svib init .`"
        )

from svib.config.attack_list import check_attacks
from svib.config.executor import Placement
from svib.config.params import Task, parse_params, read_params
from svib.config.section import BadKey
from svib.data.examples import Dataset
from svib.errors import UserError, explained
from svib.layout import Layout
from svib.watching import Watch
from svib.work.runner import Runner, running


@dataclass(frozen=True)
class Job:
    name: str
    task: Task
    placement: Placement
    paths: Layout
    watch: Watch

    def running(self, stage: str) -> AbstractContextManager[Runner]:
        """For a stage that uses the store."""
        return running(stage, self.name, self.placement, self.watch.fingerprints)

    def key(self, section: str) -> str:
        """How a message names a part of this task's params."""
        return f"params.yaml: tasks.{self.name}.{section}"

    def check_attacks(self, dataset: Dataset) -> None:
        """For a source whose classes are known only once it is read."""
        try:
            check_attacks(self.task.attacks, dataset.inputs, len(dataset.classes))
        except BadKey as fault:
            raise UserError(f"{self.key(fault.key)}: {fault}") from None


def launch(stage: Callable[[Job], None]) -> None:
    """Run `stage` on the task named on the command line. Bad input ends it with one line."""
    try:
        params = parse_params(text := read_params(), Path())
        if len(sys.argv) != 2 or sys.argv[1] not in params.tasks:
            raise UserError(f"usage: python {sys.argv[0]} {'|'.join(params.tasks)}")
        script, name = Path(sys.argv[0]).stem, sys.argv[1]
        with explained():
            watch = Watch(name, params.tasks[name], text)
            watch.begin(script)
            stage(Job(name, params.tasks[name], params, Layout(name), watch))
            watch.end(script)
    except UserError as error:
        sys.exit(str(error))
