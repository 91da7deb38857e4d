"""Validate all of `params.yaml` before any work starts, and record what each stage will read."""

from launch import Job, launch

from svib.steps.check import check_task


def check(job: Job) -> None:
    # Where it runs at every `dvc repro`, it spares the slow imports if nothing has changed.
    if not (job.watch.unseen() and job.watch.is_recorded("check")):
        check_task(job.name, job.task, job.placement)
    job.watch.finish_check()


launch(check)
