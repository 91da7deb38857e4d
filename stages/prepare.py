"""Read the task's data, drop duplicates and split it."""

from launch import Job, launch

from svib.steps.prepare import prepare


def prepare_splits(job: Job) -> None:
    dataset, dropped = prepare(job.task.data, job.key("data"))
    job.check_attacks(dataset)
    dataset.save(job.paths.splits)
    sizes = ", ".join(f"{len(part)} {name}" for name, part in dataset.splits.items())
    print(f"{job.name}: {sizes}; {dropped} duplicates dropped", *dataset.notes, sep="\n")


launch(prepare_splits)
