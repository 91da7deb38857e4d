"""Pass every split through the frozen backbone."""

from launch import Job, launch

from svib.steps.extract import extract
from svib.work.runner import running


def extract_features(job: Job) -> None:
    with running("extract", job.name, job.placement) as runner:
        extract(runner, job.paths)


launch(extract_features)
