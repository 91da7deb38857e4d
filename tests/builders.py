"""Small models and data that several test files use."""

import json
from contextlib import redirect_stdout
from dataclasses import replace
from io import StringIO
from pathlib import Path

import numpy as np
import pytest
import torch
from torch import nn

from svib.attacks.image.torchattacks import Torchattacks
from svib.attacks.in_memory import evaluate
from svib.attacks.proposals import Assignment
from svib.cli.main import main
from svib.data.examples import Examples
from svib.models.backbones.base import Backbone, raw_inputs
from svib.models.classifier import Classifiers
from svib.objectives.grid import GridConfig
from svib.pipeline.params import load_params
from svib.training.config import HeadConfig, TrainConfig
from svib.training.loop import TrainingSet, train_grid

ROOT = Path(__file__).parents[1]
DEFAULTS = load_params(ROOT / "params.yaml").tasks
EVERY_OBJECTIVE = {
    "vib": {"beta": [0.05]},
    "vceb": {"rho": [2]},
    "svib": {"beta": [0.05], "lambda": [1.5]},
    "svceb": {"rho": [1], "lambda": [0.5]},
    "confidence_penalty": {"lambda": [0.7]},
    "label_smoothing": {"smoothing": [0.2]},
}


class Pixels(Backbone):
    """Features are the pixels themselves, so a linear head makes a linear classifier."""

    batch_size = 64

    def __init__(self, width):
        super().__init__()
        self.width = width
        self.gain = nn.Parameter(torch.ones(()), requires_grad=False)

    def forward(self, pixels):
        return pixels.to(self.gain).flatten(1) * self.gain


def grid(seeds=(0,), **objectives):
    return GridConfig.model_validate({"seeds": list(seeds), **objectives}).heads()


def blobs(examples=50, width=12, classes=3, dtype=torch.float64, device="cpu"):
    generator = torch.Generator().manual_seed(0)
    labels = torch.arange(examples) % classes
    centres = torch.randn(classes, width, generator=generator)
    features = centres[labels] + torch.randn(examples, width, generator=generator)
    return TrainingSet(features.to(device, dtype), labels.to(device), classes)


def trained_heads(backbone, train, classes, epochs=20, **shape):
    """An MLE, a VIB and an SVIB head, different enough to disagree."""
    with torch.no_grad():
        features = backbone(raw_inputs(train))
    data = TrainingSet(features, torch.tensor(train.labels, device=features.device), classes)
    heads = grid(vib={"beta": [0.01]}, svib={"beta": [0.1], "lambda": [1]})
    heads = [replace(head, seed=seed) for seed, head in enumerate(heads)]
    config = TrainConfig(epochs=epochs, batch_size=32, lr=2e-3)
    trained = train_grid(heads, data, HeadConfig(hidden=32, latent=16, **shape), config)
    return {head.name: weights for head, weights in trained}


def doubled(heads):
    return {
        name: {key: value.double() for key, value in head.items()} for name, head in heads.items()
    }


def rescaled(heads, backbone, times=1.0, plus=0.0):
    """The same classifiers, with logits `times * logits + plus`."""
    return Classifiers(
        backbone,
        {
            name: weights
            | {
                "classifier_weight": weights["classifier_weight"] * times,
                "classifier_bias": weights["classifier_bias"] * times + plus,
            }
            for name, weights in heads.items()
        },
    )


def texts(values, labels):
    return Examples(np.arange(len(values)), np.array(labels), np.array(values, object))


def assignment(examples, todo):
    sources = torch.zeros(len(todo), dtype=torch.bool)
    labels = torch.tensor(examples.labels)
    return Assignment(raw_inputs(examples), labels, todo, sources, lambda _: None)


def proposals(config, classifiers, examples, todo=None):
    """What an attack proposes, by variant, head and row. By default on every pair."""
    if todo is None:
        todo = torch.ones(len(classifiers), len(examples), dtype=torch.bool)
    work = assignment(examples, todo)
    return {
        (proposal.variant, int(head), int(row)): proposed
        for proposal in config.propose(classifiers, work)
        for head, row, proposed in zip(proposal.heads, proposal.rows, proposal.inputs, strict=True)
    }


def attacked(config, classifiers, examples, sources=()):
    """The evaluator's records."""
    return evaluate("attack", config, classifiers, examples, "attack", sources)


def library(name, examples=4, target=None, **options):
    return Torchattacks(name=name, options=options, target=target, examples=examples, heads="all")


def still_correct(records):
    return (records["clean_prediction"] == records["label"]) & (
        records["prediction"] == records["label"]
    )


def inspected(path, *options):
    with redirect_stdout(output := StringIO()):
        main(["inspect", str(path), "--json", *options])
    return json.loads(output.getvalue())


def refusal(path, *options):
    """The one line that `svib inspect` stops with."""
    with pytest.raises(SystemExit) as stop:
        inspected(path, *options)
    assert "\n" not in stop.value.code
    return stop.value.code


def unsettled(model):
    """New models have zero biases and neutral norms, under which a wrong fold would be right."""
    for name, value in model.state_dict().items():
        if value.ndim == 1 and value.is_floating_point():
            value.uniform_(*((-0.3, 0.3) if name.endswith(("bias", "mean")) else (0.5, 1.5)))
    return model.eval()


def kind_of(attack):
    return type(attack).__name__
