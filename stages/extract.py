"""Pass every split through the frozen backbone."""

from launch import Job, launch

from svib.steps.extract import extract
from svib.steps.retention import record_retention


def extract_features(job: Job) -> None:
    with job.running("extract") as runner:
        extract(runner, job.paths)
        record_retention(runner, job.paths)


launch(extract_features)
