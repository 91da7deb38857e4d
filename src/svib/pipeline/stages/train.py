"""Train the grid of heads, and record their predictions on validation and test data."""

import shutil
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from svib.core.errors import UserError
from svib.core.formats import empty_folder, write_manifest, write_records
from svib.core.paths import PRETRAINED
from svib.core.plugins import FOLDER
from svib.objectives.index import index_rows
from svib.pipeline.stage import TASK, Forecast, Job, Stage, Work, cached
from svib.pipeline.stages.inputs import dataset_of
lazy from svib.models.stored import head_file
lazy from svib.pipeline.stages.head_records import predictions_of, record_latents, record_training
lazy from svib.pipeline.stages.trained_heads import train, training_cost, untrained


def run(job: Job) -> None:
    paths, grid, has_pretrained = job.paths, job.task.grid.heads(), _start_folder(job)
    if len(failed := train(job, grid, paths.heads)) == len(grid):
        raise UserError(f"{job.key('train.lr')}: every head diverged; lower it")
    if failed:
        print(f"{job.name}: diverged, and recorded as failed: {', '.join(failed)}")
    trained = [head for head in grid if head.name not in failed]
    noisy = {head.name: head.marginal is not None for head in trained}
    write_manifest(paths.heads, heads=index_rows(grid, failed, has_pretrained))
    scored = ({PRETRAINED: False} if has_pretrained else {}) | noisy
    write_records(paths.predictions, predictions_of(job, scored))
    record_training(paths, trained)
    record_latents(paths, dataset_of(job))


def plan(job: Job, forecast: Forecast) -> Iterator[Work]:
    grid = job.task.grid.heads()
    if not forecast.is_current:
        _start_folder(job)
        forecast.untrained = untrained(job, grid, job.paths.heads)
    count = len(forecast.untrained)
    yield Work("heads", len(grid) - count, count, partial(training_cost, job, forecast.untrained))


def _start_folder(job: Job) -> bool:
    """With the weights of `pretrained`. Says whether there are any."""
    empty_folder(job.paths.heads)
    if (pretrained := head_file(job.paths.backbone, PRETRAINED)).exists():
        shutil.copyfile(pretrained, head_file(job.paths.heads, PRETRAINED))
    return pretrained.exists()


STAGE = Stage(
    run,
    plan,
    params=("head", "train", "grid"),
    outside=("objectives",),
    inputs=(TASK.splits, TASK.backbone, TASK.features, Path(FOLDER)),
    outs=cached(TASK.heads, TASK.predictions, TASK.training, TASK.latents),
    uses_store=True,
)
