"""The task's backbone: pinned to a commit, and fine-tuned if its params ask."""

from functools import partial

from svib.backbones.base import check_fit
from svib.backbones.models import open_pretrained, pinned
from svib.backbones.plain import StandardBackbone
from svib.backbones.published import published_head
from svib.backbones.stored import WEIGHTS, weights_bytes, write_settings
from svib.config.backbone import BackboneConfig
from svib.data.examples import Dataset, Examples
from svib.devices import open_device
from svib.formats import empty_folder
from svib.heads.stored import head_bytes, head_file, linear_head
from svib.layout import PRETRAINED, Layout
from svib.steps import identity
from svib.store.keys import key
from svib.tuning.loop import finetune
from svib.work.runner import Runner
from svib.work.units import Results, Site, Unit


def tune(runner: Runner, paths: Layout, config: BackboneConfig, where: str) -> None:
    """`where` names `config` in messages."""
    open_device("cpu")
    prints, dataset = runner.fingerprints, runner.once(Dataset.load, paths.splits)
    train = dataset.splits["train"]
    # Opened even with nothing to tune, so that a wrong model stops the run before any long work.
    check_fit(backbone := open_pretrained(dataset.inputs, config), train, where)
    own, notes = (None, []) if config.finetune else published_head(backbone, dataset.classes, train)
    del backbone
    config = pinned(dataset.inputs, config)
    scaling = None
    if dataset.inputs == "features":
        scaling = StandardBackbone.fitted(train.values, config.standardise)
        config = config.model_copy(update={"standardise": scaling is not None})
    files = {}
    if config.finetune:
        prints.folder(paths.splits)
        seen = filter(None, [train, _deciding(dataset, config)])
        inputs = identity.of_model(prints, config.model), *map(identity.of_examples, seen)
        settings = config.model_dump(exclude={"precision"})  # That one is for extraction.
        shared = prints.code(__name__), settings, inputs, len(dataset.classes)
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
    if own:
        head_file(paths.backbone, PRETRAINED).write_bytes(head_bytes(own))
    # With a local model's digests, so that DVC sees this output change when they do.
    local = identity.of_model(prints, config.model)
    about = {"files": dict(sorted(local.items()))} | ({"notes": notes} if notes else {})
    write_settings(paths.backbone, dataset.inputs, config, **about)


def _deciding(dataset: Dataset, config: BackboneConfig) -> Examples | None:
    """The examples that choose among the epochs."""
    return dataset.splits["val"] if config.finetune and config.finetune.keep == "best" else None


def _compute(paths: Layout, config: BackboneConfig, site: Site, parts: dict[str, str]) -> Results:
    assert config.finetune
    device, dataset = open_device(site.device), site.once(Dataset.load, paths.splits)
    backbone = open_pretrained(dataset.inputs, config).to(device)
    # Storing an entry drops its checkpoint, so the last one has it.
    checkpoints = site.checkpoints({"finetune": list(parts)[-1]})
    train, classes = dataset.splits["train"], len(dataset.classes)
    val = _deciding(dataset, config)
    classifier = finetune(backbone, train, classes, config.finetune, checkpoints, val)
    for entry, part in parts.items():
        yield (
            entry,
            weights_bytes(backbone) if part == WEIGHTS else head_bytes(linear_head(classifier)),
        )
