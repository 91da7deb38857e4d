"""What validation of the params alone cannot tell, before any work starts."""

from pathlib import Path

from svib.core.errors import UserError
from svib.core.plugins import FOLDER, Plugin
from svib.pipeline.stage import TASK, Job, Stage
lazy from svib.numerics.devices import resolve_device


def run(job: Job) -> None:
    if job.placement.device in ("cuda", "mps") and job.placement.executor != "slurm":
        resolve_device(job.placement.device)
    for head in {head.objective: head for head in job.task.grid.heads()}.values():
        if isinstance(head.definition.loss, Plugin):
            head.definition.loss.check(["step"], head.knobs)
    for name, attack in job.task.attacks.items():
        try:
            attack.check_setup()
        except UserError as error:
            raise UserError(f"{job.key(f'attacks.{name}')}: {error}") from error


STAGE = Stage(
    run,
    lambda job, forecast: (),
    inputs=(Path("params.yaml"), Path(FOLDER)),
    outs={TASK.inputs: {"persist": True}},
)
