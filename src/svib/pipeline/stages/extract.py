"""Features, in shards of examples."""

from collections.abc import Iterator
from functools import partial

from svib.core.arrays import pack, unpack
from svib.core.paths import Layout
from svib.data.examples import Dataset
from svib.pipeline.executors.units import Results, Unit, WorkContext
from svib.pipeline.stage import TASK, Cost, Forecast, Job, Stage, Work, cached
from svib.pipeline.stages.inputs import backbone_key, code_of, dataset_of
from svib.store.keys import array_digest, key
lazy from svib.models.backbones.base import features_of
lazy from svib.models.backbones.stored import load_backbone, stored_config
lazy from svib.models.stored import save_features
lazy from svib.numerics.devices import open_device
lazy from svib.numerics.precision import computing_in
lazy from svib.pipeline.stages.retention import record_retention
lazy from svib.pipeline.timings import Timings

# The most that a kill can lose: about a minute of BERT-base on two cores.
SHARD = 500

Shard = tuple[str, slice, str]


def run(job: Job) -> None:
    keys, missing = _shards(job)
    compute = partial(_compute, job.paths)
    job.runner.run(Unit("extract", compute, {k: shard}) for k, shard in missing.items())
    _join(job, keys)
    record_retention(job)


def plan(job: Job, forecast: Forecast) -> Iterator[Work]:
    splits = dataset_of(job).splits
    count = sum(map(len, splits.values()))
    missing = 0 if forecast.is_current else count
    if missing and job.paths.backbone.exists():
        keys, shards = _shards(job)
        missing = sum(len(splits[split][rows]) for split, rows, _ in shards.values())
        if shards.keys().isdisjoint(keys["train"]):
            _join(job, {"train": keys["train"]})

    def cost(timings: Timings) -> Cost:
        return Cost(missing * timings.extraction, disk=missing * timings.feature_bytes)

    yield Work("examples", count - missing, missing, cost)


def _shards(job: Job) -> tuple[dict[str, list[str]], dict[str, Shard]]:
    """Each split's keys, and the shards that the store lacks."""
    shared = backbone_key(job, code_of(job, _compute))
    asked = stored_config(job.paths.backbone).precision
    keys: dict[str, list[str]] = {}
    shards: dict[str, Shard] = {}
    for name, split in dataset_of(job).splits.items():
        # Heads are scored on the float32 features that the attacks' judge sees.
        precision = asked if name == "train" else "float32"
        for rows in (slice(start, start + SHARD) for start in range(0, len(split), SHARD)):
            keys.setdefault(name, []).append(
                key("features", shared, precision, array_digest(split[rows].contents()))
            )
            shards[keys[name][-1]] = name, rows, precision
    return keys, job.runner.missing("feature shards", shards, local=True)


def _join(job: Job, keys: dict[str, list[str]]) -> None:
    stored = {
        name: (unpack(job.runner.store.read(k))["features"] for k in parts)
        for name, parts in keys.items()
    }
    save_features(job.paths.features, stored)


def _compute(paths: Layout, context: WorkContext, shards: dict[str, Shard]) -> Results:
    backbone = context.once(load_backbone, paths.backbone, open_device(context.device))
    splits = context.once(Dataset.load, paths.splits).splits
    for entry, (split, rows, precision) in shards.items():
        with computing_in(precision):
            features = features_of(backbone, splits[split][rows])
        yield entry, pack({"features": features.cpu().numpy()})


STAGE = Stage(
    run,
    plan,
    outside=("model",),
    inputs=(TASK.splits, TASK.backbone),
    outs=cached(TASK.features, TASK.retention),
    uses_store=True,
)
