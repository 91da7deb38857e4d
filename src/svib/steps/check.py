"""What validation of the params alone cannot tell. Slow imports wait until a task needs them."""

from svib.config.attacks import AutoAttackConfig, LibraryConfig, OwnAttackConfig
from svib.config.executor import Placement
from svib.config.params import Task
from svib.errors import UserError
from svib.plugins import Plugin


def check_task(name: str, task: Task, placement: Placement) -> None:
    if placement.device in ("cuda", "mps") and placement.executor != "slurm":
        from svib.devices import resolve_device

        resolve_device(placement.device)
    for head in {head.objective: head for head in task.grid.heads()}.values():
        if head.own and isinstance(head.own.loss, Plugin):
            head.own.loss.check(["step"], head.knobs)
    for key, attack in task.attacks.items():
        if isinstance(attack, OwnAttackConfig) and isinstance(attack.function, Plugin):
            attack.function.check(["model", "inputs", "labels", "epsilon"], attack.options)
        elif isinstance(attack, LibraryConfig | AutoAttackConfig):
            from svib.attacks.evaluator import attack_module

            try:
                attack_module(attack).budgets(attack)
            except UserError as error:
                raise UserError(f"params.yaml: tasks.{name}.attacks.{key}: {error}") from error
