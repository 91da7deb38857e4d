"""Validate all of `params.yaml` before any work starts."""

from launch import Job, launch

from svib.steps.check import check_task


def check(job: Job) -> None:
    check_task(job.name, job.task, job.placement)
    # DVC ignores the order of a mapping's keys, but the first attack decides the selection.
    job.paths.attack_order.parent.mkdir(parents=True, exist_ok=True)
    job.paths.attack_order.write_bytes(" ".join(job.task.attacks).encode())


launch(check)
