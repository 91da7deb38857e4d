"""Searches for the nearest mistake in the store: an entry for each head and example."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from svib.attacks.distance.attack import Distance
from svib.attacks.distance.judge import Wanted, judged
from svib.attacks.results import Result
from svib.core.arrays import pack, unpack
from svib.core.paths import Layout
from svib.data.examples import Dataset
from svib.models.backbones.stored import load_backbone
from svib.models.classifier import Classifiers
from svib.models.stored import head_file, load_head
from svib.numerics.devices import open_device
from svib.pipeline.executors.units import Results, Unit, WorkContext, split
from svib.pipeline.stage import Job
from svib.pipeline.stages.attack_results import HEADS_BYTES
from svib.pipeline.stages.inputs import backbone_key, code_of, dataset_of, examples_key
from svib.store.keys import array_digest, key


@dataclass(frozen=True)
class StoredSearches:
    """A `Compute` for a survey."""

    job: Job

    def __call__(
        self, label: str, attack: Distance, name: str, wanted: Sequence[Wanted]
    ) -> list[Result]:
        runner, keys = self.job.runner, self._keys(attack, name, wanted)
        # The heads of a seed stay together, since they share their examples.
        firsts = {each.head: each.row for each in reversed(wanted)}
        items = dict(sorted(zip(keys, wanted, strict=True), key=lambda item: firsts[item[1].head]))
        if missing := runner.missing("searches", items):
            heads = {each.head for each in missing.values()}
            share = HEADS_BYTES / sum(self._file(head).stat().st_size for head in heads)
            size = math.ceil(len(missing) * min(share, 1 / runner.workers))
            compute = partial(_search, self.job.paths, label, attack, name)
            runner.run(Unit(label, compute, part) for part in split(missing, size))
        return [unpack(runner.store.read(entry)) for entry in keys]

    def lacking(self, attack: Distance, name: str, wanted: Sequence[Wanted]) -> int:
        """How many the store lacks. Their heads need not have been trained."""
        known = [each for each in wanted if attack.cap != "auto" and self._file(each.head).exists()]
        keys = self._keys(attack, name, known) if known else []
        return (
            len(wanted) - len(known) + len(self.job.runner.missing("searches", dict.fromkeys(keys)))
        )

    def _keys(self, attack: Distance, name: str, wanted: Sequence[Wanted]) -> list[str]:
        job, code = self.job, code_of(self.job, _search)
        method = key(
            "", backbone_key(job, code), code.settings(attack, "examples", "heads", "keep")
        )
        part, prints = dataset_of(job).splits[name], job.runner.fingerprints
        examples = {row: examples_key(part[np.array([row])]) for row in {w.row for w in wanted}}
        heads = {head: prints.file(self._file(head)) for head in {w.head for w in wanted}}
        starts = (
            array_digest(w.start) if isinstance(w.start, np.ndarray) else w.start for w in wanted
        )
        return [
            key("searches", method, heads[w.head], examples[w.row], w.keep, start, w.limit)
            for w, start in zip(wanted, starts, strict=True)
        ]

    def _file(self, head: str) -> Path:
        return head_file(self.job.paths.folder_of(head), head)


def _search(
    paths: Layout,
    label: str,
    attack: Distance,
    name: str,
    context: WorkContext,
    wanted: dict[str, Wanted],
) -> Results:
    backbone = context.once(load_backbone, paths.backbone, open_device(context.device))
    examples, entries = context.once(Dataset.load, paths.splits).splits[name], list(wanted)
    names = sorted({each.head for each in wanted.values()})
    classifiers = Classifiers(backbone, {h: load_head(paths.folder_of(h), h) for h in names})
    for place, result in judged(label, attack, classifiers, examples, list(wanted.values())):
        yield entries[place], pack(result)
