"""A stage's examples and backbone, and what stands for them in a key."""

from pathlib import Path
from typing import Any

from svib.data.examples import Dataset, Examples
from svib.pipeline.stage import Job
from svib.store.code import Code
from svib.store.keys import array_digest
lazy from svib.models.backbones.stored import WEIGHTS, stored_config

# Each is opened for its own kind of input alone.
FAMILIES = {
    "image": ("svib.models.backbones.image",),
    "text": (
        "svib.models.backbones.text",
        "svib.models.backbones.sentences",
        "svib.attacks.distance.fewest_changes",
    ),
}


def dataset_of(job: Job) -> Dataset:
    job.runner.fingerprints.folder(job.paths.splits)  # From here on it must not change.
    return job.runner.once(Dataset.load, job.paths.splits)


def code_of(job: Job, *roots: Any) -> Code:
    """Without the backbones for other inputs than the task's."""
    inputs = dataset_of(job).inputs
    others = tuple(name for kind in FAMILIES if kind != inputs for name in FAMILIES[kind])
    return job.runner.fingerprints.code(*roots, without=others)


def examples_key(examples: Examples) -> list[str]:
    return [array_digest(part) for part in (examples.ids, examples.labels, examples.contents())]


def model_key(job: Job, model: str) -> dict[str, str]:
    """The files of a local model. One from the hub has its commit in its settings."""
    return job.runner.fingerprints.folder(Path(model)) if Path(model).is_dir() else {}


def backbone_key(job: Job, code: Code) -> list[Any]:
    """Of the stored backbone, as `code` uses it. Extraction adds its precision."""
    config, weights = stored_config(job.paths.backbone), job.paths.backbone / WEIGHTS
    fitted = weights.exists() and job.runner.fingerprints.file(weights)
    settings = code.settings(config, "precision", "finetune")
    return [code.digest, dataset_of(job).inputs, settings, fitted, model_key(job, config.model)]
