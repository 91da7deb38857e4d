"""What a worker does for the attack stage."""

from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any, NamedTuple

from numpy.typing import NDArray

from svib.attacks.base import Attack
from svib.attacks.evaluator import attack_heads
from svib.attacks.results import Result, cell_name
from svib.attacks.transfer import transfer
from svib.core.arrays import pack, unpack
from svib.core.paths import Layout
from svib.data.examples import Dataset, Examples
from svib.models.backbones.stored import load_backbone
from svib.models.bank import Bank, Weights
from svib.models.classifier import Classifiers
from svib.models.stored import load_head
from svib.numerics.devices import open_device
from svib.pipeline.executors.units import Results, WorkContext


@dataclass(frozen=True, eq=False)
class Chunk:
    """The attack `name` on some rows of a split. Query features go below the key `queries`."""

    paths: Layout
    name: str
    config: Attack
    split: str
    rows: NDArray[Any]
    queries: str

    def examples(self, dataset: Dataset) -> Examples:
        return dataset.splits[self.split][self.rows]


class Direct(NamedTuple):
    head: str
    variant: int
    is_source: bool


class Transfer(NamedTuple):
    """`direct` and `sources` are the keys of direct results."""

    head: str
    direct: str
    sources: tuple[str, ...]


def attack_chunk(chunk: Chunk, context: WorkContext, wanted: dict[str, Direct]) -> Results:
    backbone = context.once(load_backbone, chunk.paths.backbone, open_device(context.device))
    examples = chunk.examples(context.once(Dataset.load, chunk.paths.splits))
    sources = {item.head for item in wanted.values() if item.is_source}
    lacking: dict[str, dict[int, str]] = {}
    for entry, item in wanted.items():
        lacking.setdefault(item.head, {})[item.variant] = entry
    # Heads that lack the same variants share their passes. Those that sample stay apart, since
    # averaging over their draws would round the others' logits.
    groups: dict[tuple[tuple[int, ...], bool], dict[str, Weights]] = {}
    for head, entries in lacking.items():
        weights = load_head(chunk.paths.folder_of(head), head)
        groups.setdefault((tuple(entries), "samples" in weights), {})[head] = weights
    for (variants, _), heads in groups.items():
        keys = {
            cell_name(place, head): lacking[head][variant]
            for place, variant in enumerate(variants)
            for head in heads
        }
        classifiers = Classifiers(
            backbone,
            heads,
            feature_cache=context.once(_latest)(chunk.split, int(chunk.rows[0])),
            stored_features=partial(context.remember, chunk.queries),
        )
        config, checkpoints = chunk.config.only(*variants), context.checkpoints(keys)
        found = attack_heads(
            chunk.name, config, classifiers, examples, chunk.name, sources, checkpoints
        )
        for place, results in enumerate(found):
            for head, result in results.items():
                yield keys[cell_name(place, head)], pack(result)


def _latest() -> Any:
    """Attacks on the same examples follow each other, and share the features of their queries."""
    return lru_cache(maxsize=1)(lambda split, start: {})


def transfer_chunk(chunk: Chunk, context: WorkContext, wanted: dict[str, Transfer]) -> Results:
    device = open_device(context.device)
    examples = chunk.examples(context.once(Dataset.load, chunk.paths.splits))

    def read(entry: str) -> Result:
        return unpack(context.store.read(entry))

    sources = {entry: read(entry) for entry in set().union(*(w.sources for w in wanted.values()))}
    for entry, item in wanted.items():
        head = Bank.stack([load_head(chunk.paths.folder_of(item.head), item.head)]).to(device)
        proposals = [sources[source] for source in item.sources]
        yield entry, pack(transfer(head, read(item.direct), proposals, examples))
