"""How much a fine-tuned backbone's features still say about the pretrained one's."""

from functools import partial

from svib.backbones.base import features_of
from svib.backbones.models import open_pretrained
from svib.bound import EXAMPLES_A_COMPONENT, fitted_bound
from svib.config.backbone import BackboneConfig
from svib.data.examples import Dataset
from svib.devices import open_device
from svib.features import features_file, load_features
from svib.formats import empty_folder, read_manifest, write_manifest
from svib.layout import Layout
from svib.steps import identity
from svib.store.keys import key
from svib.work.runner import Runner
from svib.work.units import Results, Site, Unit

# The decoder is fitted to the first, and judged on the second.
EXAMPLES = {"train": 2048, "val": 1024}


def record_retention(runner: Runner, paths: Layout) -> None:
    """After extraction. A backbone that was not tuned has nothing to record."""
    config = BackboneConfig.model_validate(read_manifest(paths.backbone)["backbone"])
    prints, splits = runner.fingerprints, runner.once(Dataset.load, paths.splits).splits
    parts, nats = [splits[name][:count] for name, count in EXAMPLES.items()], None
    if config.finetune and min(map(len, parts)) >= EXAMPLES_A_COMPONENT:
        inputs = identity.of_backbone(prints, paths.backbone), *map(identity.of_examples, parts)
        features = [prints.file(features_file(paths.features, name)) for name in EXAMPLES]
        entry = key("retention", prints.code(__name__), inputs, features)
        missing = runner.missing("information estimates", {entry: config})
        runner.run([Unit("information", partial(_compute, paths), missing)] if missing else [])
        nats = float(runner.store.read(entry))
    empty_folder(paths.retention)
    write_manifest(paths.retention, nats=nats)


def _compute(paths: Layout, site: Site, configs: dict[str, BackboneConfig]) -> Results:
    device, dataset = open_device(site.device), site.once(Dataset.load, paths.splits)
    for entry, config in configs.items():
        oracle, pairs = open_pretrained(dataset.inputs, config).to(device).freeze(), []
        for name, count in EXAMPLES.items():
            pairs.append(features_of(oracle, dataset.splits[name][:count]).cpu())
            pairs.append(load_features(paths.features, name, pairs[-1].device)[:count])
        target, source, held_target, held_source = pairs
        # Rounded, since the last digits depend on the number of threads.
        yield entry, f"{fitted_bound(target, source, held_target, held_source):.2f}".encode()
