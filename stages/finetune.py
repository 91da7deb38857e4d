"""Fine-tune the backbone on the training split, or only record which backbone it is."""

from launch import Job, launch

from svib.steps.finetune import tune


def finetune(job: Job) -> None:
    with job.running("finetune") as runner:
        tune(runner, job.paths, job.task.backbone, job.key("backbone"))


launch(finetune)
