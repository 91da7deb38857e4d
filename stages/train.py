"""Train the grid of heads, and record their predictions on validation and test data."""

from itertools import chain

import pandas as pd
import torch
from launch import Job, launch

from svib.data.examples import SPLITS, Dataset
from svib.devices import open_device
from svib.errors import UserError
from svib.features import load_features
from svib.formats import write_records
from svib.heads.index import write_index
from svib.heads.objectives import PRETRAINED
from svib.heads.predictions import predict
from svib.heads.stored import has_head, load_head, save_head
from svib.heads.training import TrainingSet, train_grid


def train(job: Job) -> None:
    device = open_device(job.device)
    dataset = Dataset.load(job.paths.splits)
    features = {split: load_features(job.paths.features, split, device) for split in SPLITS}
    labels = torch.tensor(dataset.splits["train"].labels, device=device)
    data = TrainingSet(features["train"], labels, len(dataset.classes))

    grid = job.task.grid.heads()
    trained = train_grid(grid, data, job.task.head, job.task.train)
    own = has_head(job.paths.backbone, PRETRAINED)
    baseline = [(PRETRAINED, load_head(job.paths.backbone, PRETRAINED))] if own else []
    failed, records = [], []
    for name, weights in chain(baseline, ((head.name, weights) for head, weights in trained)):
        if weights is None:
            failed.append(name)
            continue
        save_head(job.paths.heads, name, weights)
        for split in ("val", "test"):
            records.append(predict(name, weights, split, dataset.splits[split], features[split]))
    if len(failed) == len(grid):
        raise UserError(f"{job.key('train.lr')}: every head diverged; lower it")
    if failed:
        print(f"{job.name}: diverged, and recorded as failed: {', '.join(failed)}")
    write_index(job.paths.heads, grid, failed, pretrained=own)
    write_records(job.paths.predictions, pd.concat(records))


launch(train)
