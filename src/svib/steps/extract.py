"""Features, in shards of examples."""

from functools import partial

from svib.arrays import pack, unpack
from svib.backbones.base import features_of
from svib.backbones.stored import load_backbone
from svib.config.backbone import BackboneConfig
from svib.data.examples import Dataset
from svib.devices import open_device
from svib.features import save_features
from svib.formats import read_manifest
from svib.layout import Layout
from svib.precision import computing_in
from svib.steps import identity
from svib.store.keys import array_digest, key
from svib.work.runner import Runner
from svib.work.units import Results, Site, Unit

# The most that a kill can lose: about a minute of BERT-base on two cores.
SHARD = 500

Shard = tuple[str, slice, str]


def extract(runner: Runner, paths: Layout) -> None:
    keys, missing = find_shards(runner, paths)
    compute = partial(_compute, paths)
    runner.run(Unit("extract", compute, {k: shard}) for k, shard in missing.items())
    join_shards(runner, paths, keys)


def find_shards(runner: Runner, paths: Layout) -> tuple[dict[str, list[str]], dict[str, Shard]]:
    """Each split's keys, and the shards that the store lacks."""
    prints = runner.fingerprints
    prints.folder(paths.splits)
    shared = key("", prints.code(__name__), identity.of_backbone(prints, paths.backbone))
    asked = BackboneConfig.model_validate(read_manifest(paths.backbone)["backbone"]).precision
    keys: dict[str, list[str]] = {}
    shards: dict[str, Shard] = {}
    for name, split in runner.once(Dataset.load, paths.splits).splits.items():
        # Heads are scored on the float32 features that the attacks' judge sees.
        precision = asked if name == "train" else "float32"
        for rows in (slice(start, start + SHARD) for start in range(0, len(split), SHARD)):
            keys.setdefault(name, []).append(
                key("features", shared, precision, array_digest(split[rows].contents()))
            )
            shards[keys[name][-1]] = name, rows, precision
    return keys, runner.missing("feature shards", shards, local=True)


def join_shards(runner: Runner, paths: Layout, keys: dict[str, list[str]]) -> None:
    stored = {
        name: (unpack(runner.store.read(k))["features"] for k in parts)
        for name, parts in keys.items()
    }
    save_features(paths.features, stored)


def _compute(paths: Layout, site: Site, shards: dict[str, Shard]) -> Results:
    backbone = site.once(load_backbone, paths.backbone, open_device(site.device))
    splits = site.once(Dataset.load, paths.splits).splits
    for entry, (split, rows, precision) in shards.items():
        with computing_in(precision):
            features = features_of(backbone, splits[split][rows])
        yield entry, pack({"features": features.cpu().numpy()})
