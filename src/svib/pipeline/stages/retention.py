"""How much a fine-tuned backbone's features still say about the pretrained one's."""

from functools import partial

from svib.core.formats import empty_folder, write_manifest
from svib.core.paths import Layout
from svib.data.examples import Dataset
from svib.models.backbones.base import features_of
from svib.models.backbones.config import BackboneConfig
from svib.models.backbones.loading import open_pretrained
from svib.models.backbones.stored import stored_config
from svib.models.stored import features_file, load_features
from svib.numerics.devices import open_device
from svib.pipeline.executors.units import Results, Unit, WorkContext
from svib.pipeline.stage import Job
from svib.pipeline.stages.inputs import backbone_key, code_of, dataset_of, examples_key
from svib.store.keys import key
from svib.training.bound import EXAMPLES_A_COMPONENT, fitted_bound

# The decoder is fitted to the first, and judged on the second.
RETENTION_SIZES = {"train": 2048, "val": 1024}


def record_retention(job: Job) -> None:
    """After extraction. A backbone that was not tuned has nothing to record."""
    runner, paths, prints = job.runner, job.paths, job.runner.fingerprints
    config, splits = stored_config(paths.backbone), dataset_of(job).splits
    parts, nats = [splits[name][:count] for name, count in RETENTION_SIZES.items()], None
    if config.finetune and min(map(len, parts)) >= EXAMPLES_A_COMPONENT:
        inputs = backbone_key(job, code_of(job, _compute)), *map(examples_key, parts)
        features = [prints.file(features_file(paths.features, name)) for name in RETENTION_SIZES]
        entry = key("retention", inputs, features)
        missing = runner.missing("information estimates", {entry: config})
        runner.run([Unit("information", partial(_compute, paths), missing)] if missing else [])
        nats = float(runner.store.read(entry))
    empty_folder(paths.retention)
    write_manifest(paths.retention, nats=nats)


def _compute(paths: Layout, context: WorkContext, configs: dict[str, BackboneConfig]) -> Results:
    device, dataset = open_device(context.device), context.once(Dataset.load, paths.splits)
    for entry, config in configs.items():
        oracle, pairs = open_pretrained(dataset.inputs, config).to(device).freeze(), []
        for name, count in RETENTION_SIZES.items():
            pairs.append(features_of(oracle, dataset.splits[name][:count]).cpu())
            pairs.append(load_features(paths.features, name, pairs[-1].device)[:count])
        target, source, held_target, held_source = pairs
        # Rounded, since the last digits depend on the number of threads.
        yield entry, f"{fitted_bound(target, source, held_target, held_source):.2f}".encode()
