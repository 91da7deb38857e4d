"""The task's backbone: pinned to a commit, and fine-tuned if its params ask."""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial

from svib.core.formats import empty_folder
from svib.core.paths import PRETRAINED, Layout
from svib.data.examples import Dataset, Examples
from svib.models.backbones.config import BackboneConfig
from svib.pipeline.executors.runner import NotStored
from svib.pipeline.executors.units import Results, Unit, WorkContext
from svib.pipeline.stage import TASK, Cost, Forecast, Job, Stage, Work, cached
from svib.pipeline.stages.inputs import code_of, dataset_of, examples_key, model_key
from svib.store.keys import key
lazy from svib.models.backbones.base import check_fit
lazy from svib.models.backbones.loading import open_pretrained, pinned
lazy from svib.models.backbones.plain import StandardBackbone
lazy from svib.models.backbones.published import published_head
lazy from svib.models.backbones.stored import WEIGHTS, weights_bytes, write_settings
lazy from svib.models.stored import head_bytes, head_file, linear_head
lazy from svib.numerics.devices import open_device
lazy from svib.pipeline.stages.retention import RETENTION_SIZES
lazy from svib.pipeline.timings import Timings
lazy from svib.training.finetuning.loop import finetune


def run(job: Job) -> None:
    open_device("cpu")
    runner, paths, config, dataset = job.runner, job.paths, job.task.backbone, dataset_of(job)
    train = dataset.splits["train"]
    # Opened even with nothing to tune, so that a wrong model stops the run before any long work.
    check_fit(backbone := open_pretrained(dataset.inputs, config), train, job.key("backbone"))
    head, notes = (
        (None, []) if config.finetune else published_head(backbone, dataset.classes, train)
    )
    del backbone
    config = pinned(dataset.inputs, config)
    scaling = None
    if dataset.inputs == "features":
        scaling = StandardBackbone.fitted(train.values, config.standardise)
        config = config.model_copy(update={"standardise": scaling is not None})
    files = {}
    if config.finetune:
        code = code_of(job, _compute)
        seen = filter(None, [train, _deciding(dataset, config)])
        inputs = model_key(job, config.model), *map(examples_key, seen)
        settings = code.settings(config, "precision")  # That one is for extraction.
        shared = code.digest, dataset.inputs, settings, inputs, len(dataset.classes)
        weights, classifier = (key("backbones", shared, part) for part in (WEIGHTS, PRETRAINED))
        files = {
            weights: paths.backbone / WEIGHTS,
            classifier: head_file(paths.backbone, PRETRAINED),
        }
        missing = runner.missing("backbones", {weights: WEIGHTS})
        missing |= runner.missing("classifiers", {classifier: PRETRAINED})
        compute = partial(_compute, paths, config)
        runner.run([Unit("finetune", compute, missing)] if missing else [])
    empty_folder(paths.backbone)
    for entry, path in files.items():
        runner.export(entry, path)
    if scaling:
        (paths.backbone / WEIGHTS).write_bytes(weights_bytes(scaling))
    if head:
        head_file(paths.backbone, PRETRAINED).write_bytes(head_bytes(head))
    # With a local model's digests, so that DVC sees this output change when they do.
    local = model_key(job, config.model)
    about = {"files": dict(sorted(local.items()))} | ({"notes": notes} if notes else {})
    write_settings(paths.backbone, dataset.inputs, config, **about)


def plan(job: Job, forecast: Forecast) -> Iterator[Work]:
    def cost(timings: Timings) -> Cost:
        assert job.task.backbone.finetune
        splits = dataset_of(job).splits
        seconds = job.task.backbone.finetune.epochs * len(splits["train"]) * timings.tuning
        seconds += timings.extraction * sum(len(splits[s][:n]) for s, n in RETENTION_SIZES.items())
        weights = sum(weight.nbytes for weight in timings.backbone.parameters())
        return Cost(seconds, disk=weights)

    if not forecast.is_current:
        with suppress(NotStored):
            run(job)
    if job.task.backbone.finetune:
        done = int(job.paths.backbone.exists())
        yield Work("backbones", done, 1 - done, cost)


def _deciding(dataset: Dataset, config: BackboneConfig) -> Examples | None:
    """The examples that choose among the epochs."""
    return dataset.splits["val"] if config.finetune and config.finetune.keep == "best" else None


def _compute(
    paths: Layout, config: BackboneConfig, context: WorkContext, parts: dict[str, str]
) -> Results:
    assert config.finetune
    device, dataset = open_device(context.device), context.once(Dataset.load, paths.splits)
    backbone = open_pretrained(dataset.inputs, config).to(device)
    # Storing an entry drops its checkpoint, so the last one has it.
    checkpoints = context.checkpoints({"finetune": list(parts)[-1]})
    train, classes = dataset.splits["train"], len(dataset.classes)
    val = _deciding(dataset, config)
    classifier = finetune(backbone, train, classes, config.finetune, checkpoints, val)
    for entry, part in parts.items():
        yield (
            entry,
            weights_bytes(backbone) if part == WEIGHTS else head_bytes(linear_head(classifier)),
        )


STAGE = Stage(
    run,
    plan,
    params=("backbone",),
    outside=("model",),
    inputs=(TASK.splits,),
    outs=cached(TASK.backbone),
    uses_store=True,
)
