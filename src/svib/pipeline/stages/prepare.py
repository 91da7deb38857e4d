"""Read the task's data, drop duplicates and split it."""

from collections.abc import Iterator

from svib.data.examples import Examples
from svib.data.image_files import ImageFiles
from svib.data.prepare import prepare
from svib.pipeline.stage import TASK, Cost, Forecast, Job, Stage, Work, cached
from svib.pipeline.stages.inputs import dataset_of
lazy from svib.pipeline.timings import Timings

FILE_NAME_BYTES = 60


def run(job: Job) -> None:
    dataset, dropped = prepare(job.task.data, job.key("data"))
    job.check_attacks(dataset)
    dataset.save(job.paths.splits)
    sizes = ", ".join(f"{len(part)} {name}" for name, part in dataset.splits.items())
    print(f"{job.name}: {sizes}; {dropped} duplicates dropped", *dataset.notes, sep="\n")


def plan(job: Job, forecast: Forecast) -> Iterator[Work]:
    if not forecast.is_current:
        prepare(job.task.data, job.key("data"))[0].save(job.paths.splits)
    splits = dataset_of(job).splits.values()
    count = sum(map(len, splits))
    missing = 0 if forecast.is_current else count

    def cost(timings: Timings) -> Cost:
        return Cost(0, disk=sum(map(stored_bytes, splits)))

    yield Work("examples", count - missing, missing, cost)


def stored_bytes(examples: Examples) -> int:
    if isinstance(values := examples.values, ImageFiles):
        return FILE_NAME_BYTES * len(values)
    return sum(map(len, values)) if examples.is_text else int(values.nbytes)


STAGE = Stage(run, plan, params=("data",), outside=("data",), outs=cached(TASK.splits))
