"""Train the grid of heads, and record their predictions on validation and test data."""

import shutil

from launch import Job, launch

from svib.data.examples import Dataset
from svib.errors import UserError
from svib.heads.index import write_index
from svib.heads.stored import head_file
from svib.layout import PRETRAINED
from svib.steps.exhibits import record_latents, record_training
from svib.steps.predict import record_predictions
from svib.steps.train import train_heads


def train(job: Job) -> None:
    grid, own = job.task.grid.heads(), head_file(job.paths.backbone, PRETRAINED)
    with job.running("train") as runner:
        failed = train_heads(runner, job.paths, grid, job.task.head, job.task.train)
        if len(failed) == len(grid):
            raise UserError(f"{job.key('train.lr')}: every head diverged; lower it")
        if failed:
            print(f"{job.name}: diverged, and recorded as failed: {', '.join(failed)}")
        sound = [head for head in grid if head.name not in failed]
        noisy = {head.name: head.marginal is not None for head in sound}
        if own.exists():
            shutil.copyfile(own, head_file(job.paths.heads, PRETRAINED))
            noisy = {PRETRAINED: False} | noisy
        write_index(job.paths.heads, grid, failed, pretrained=own.exists())
        record_predictions(runner, job.paths, noisy)
        record_training(job.paths, sound)
        record_latents(job.paths, runner.once(Dataset.load, job.paths.splits))


launch(train)
