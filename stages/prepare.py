"""Read the task's data, drop duplicates and split it."""

from launch import Job, launch

from svib.data.examples import Dataset
from svib.data.sources import SOURCES
from svib.data.splits import distinct, split


def prepare(job: Job) -> None:
    source = SOURCES[job.task.data.source]
    examples = source.read()
    kept = distinct(examples)
    splits = split(kept, job.task.data, job.key("data"))
    Dataset(source.classes, splits).save(job.paths.splits)
    sizes = ", ".join(f"{len(part)} {name}" for name, part in splits.items())
    print(f"{job.name}: {len(examples)} read, {len(examples) - len(kept)} duplicates; {sizes}")


launch(prepare)
