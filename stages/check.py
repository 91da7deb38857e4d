"""Validate all of `params.yaml` before any work starts."""

from launch import Job, launch

from svib.config.attacks import AutoAttackConfig, LibraryConfig
from svib.errors import UserError


def check(job: Job) -> None:
    for name, attack in job.task.attacks.items():
        if isinstance(attack, LibraryConfig | AutoAttackConfig):
            # Only the library can judge a name and its options, and it is slow to import.
            from svib.attacks.evaluator import attack_module

            try:
                attack_module(attack).budgets(attack)
            except UserError as error:
                raise UserError(f"{job.key(f'attacks.{name}')}: {error}") from error
    # DVC ignores the order of a mapping's keys, but the first attack decides the selection.
    job.paths.attack_order.parent.mkdir(parents=True, exist_ok=True)
    job.paths.attack_order.write_bytes(" ".join(job.task.attacks).encode())


launch(check)
