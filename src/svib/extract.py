"""Passing whole splits through a frozen backbone."""

from pathlib import Path

import torch

from svib.backbones.base import Backbone, raw_inputs
from svib.data.examples import Dataset
from svib.features import create_features
from svib.progress import progress


@torch.no_grad()
def extract(backbone: Backbone, dataset: Dataset, folder: Path) -> None:
    with progress("extract", sum(map(len, dataset.splits.values()))) as advance:
        for name, split in dataset.splits.items():
            features = create_features(folder, name, len(split), backbone.width)
            for start in range(0, len(split), backbone.batch_size):
                rows = slice(start, start + backbone.batch_size)
                features[rows] = backbone(raw_inputs(split[rows])).cpu().numpy()
                advance(len(split[rows]))
            features.flush()
