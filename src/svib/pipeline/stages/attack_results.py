"""Attack results: an entry for each head, variant of an attack and chunk of examples."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from importlib.metadata import PackageNotFoundError, version
from typing import Any

import pandas as pd

from svib.attacks.base import Attack, ImageAttack
from svib.attacks.evaluator import attacked_rows
from svib.attacks.records import direct_records, others, transfer_records
from svib.attacks.text.queries import ask
from svib.core.arrays import Arrays, unpack
from svib.models.stored import head_file
from svib.pipeline.executors.units import MAX_ITEMS, Unit, split
from svib.pipeline.stage import Job
from svib.pipeline.stages.attack_units import Chunk, Direct, Transfer, attack_chunk, transfer_chunk
from svib.pipeline.stages.inputs import backbone_key, code_of, dataset_of, examples_key
from svib.store.keys import key

# Examples in an entry. They bound memory, and let workers share an attack without sharing heads.
CHUNKS = {"text": 50, "image": 100, "features": 500}
HEADS_BYTES = 2**30
HEADS_IN_A_TABLE = 50


@dataclass(frozen=True)
class Request:
    """`purpose` is `val`, `test` or `probe`. The proposals for `sources` are transferred."""

    name: str
    config: Attack
    purpose: str
    heads: Sequence[str]
    sources: Sequence[str] = ()

    @property
    def split(self) -> str:
        return "val" if self.purpose == "val" else "test"


@dataclass(frozen=True, eq=False)
class Part:
    """A request's keys for one chunk: for each variant, by head."""

    request: Request
    chunk: Chunk
    direct: list[dict[str, str]]
    transferred: list[dict[str, str]]


class AttackResults:
    def __init__(self, job: Job) -> None:
        self._job, self._runner, self._paths = job, job.runner, job.paths
        self._prints, self.dataset = job.runner.fingerprints, dataset_of(job)
        self._queries = key("queries", backbone_key(job, code_of(job, attack_chunk, ask)))
        job.runner.keep(self._queries)

    def run(self, requests: Sequence[Request]) -> list[list[Part]]:
        """Have the store hold each request's results, and give its parts."""
        planned = [list(self._plan(request)) for request in requests]
        # By examples, since text attacks on the same ones share their queries.
        parts = sorted((p for each in planned for p in each), key=lambda part: part.chunk.rows[0])
        self._runner.run(self._direct_units(parts))
        self._runner.run(self._transfer_units(parts))
        return planned

    def lacking(self, request: Request) -> int:
        """How many of the request's results, for a head, variant and example, the store lacks."""
        sizes = {
            entry: len(part.chunk.rows)
            for part in self._plan(request)
            for keys in part.direct
            for entry in keys.values()
        }
        return sum(self._runner.missing("attack results", sizes).values())

    def records(self, parts: Sequence[Part]) -> Iterator[pd.DataFrame]:
        """One request's records in pieces: each variant's, and then each variant's transfers."""
        for kind in ("direct", "transferred"):
            for variant in range(len(getattr(parts[0], kind))):
                for part in parts:
                    for table in self._tables(part, variant, kind == "transferred"):
                        yield table.assign(split=part.request.purpose)

    def _plan(self, request: Request) -> Iterator[Part]:
        name, config = request.split, request.config
        rows = attacked_rows(config, self.dataset.splits[name])
        size, plugin = chunk_size(config, self.dataset.inputs), config.plugin
        # A plugin's class lies in its file, which the walk reads whole.
        code = code_of(self._job, attack_chunk, type(config), plugin)
        method = backbone_key(self._job, code), plugin and self._prints.plugin(plugin)
        heads = {
            head: (
                self._prints.file(head_file(self._paths.folder_of(head), head)),
                head in request.sources,
            )
            for head in request.heads
        }
        for start in range(0, len(rows), size):
            taken = rows[start : start + size]
            if isinstance(config, ImageAttack):
                keep = min(max(config.keep - start, 0), len(taken))
                chunk_config: Attack = config.model_copy(update={"keep": keep})
            else:
                chunk_config = config
            chunk = Chunk(self._paths, request.name, chunk_config, name, taken, self._queries)
            shared = method, _library_version(config), examples_key(chunk.examples(self.dataset))
            direct = []
            for variant in range(len(config.variants(request.name))):
                settings = code.settings(chunk_config.only(variant), "examples", "heads")
                direct.append({h: key("attacks", shared, settings, *heads[h]) for h in heads})
            yield Part(request, chunk, direct, [])

    def _direct_units(self, parts: Sequence[Part]) -> Iterator[Unit[Any]]:
        wanted = [
            {
                keys[head]: Direct(head, variant, head in part.request.sources)
                for head in part.request.heads
                for variant, keys in enumerate(part.direct)
            }
            for part in parts
        ]
        missing = self._runner.missing("attack results", {k: None for w in wanted for k in w})
        busy = sum(not missing.keys().isdisjoint(items) for items in wanted)
        for part, items in zip(parts, wanted, strict=True):
            if items := {k: item for k, item in items.items() if k in missing}:
                heads = list(dict.fromkeys(item.head for item in items.values()))
                largest = max(head_file(self._paths.folder_of(h), h).stat().st_size for h in heads)
                # Heads share passes, so they are only parted where workers would stand idle.
                count = min(
                    math.ceil(len(heads) / math.ceil(self._runner.workers / busy)),
                    MAX_ITEMS // len(part.direct),
                    HEADS_BYTES // largest,
                )
                label = f"{part.request.name} on {part.chunk.split}, {len(heads)} heads"
                if part.request.config.examples != len(part.chunk.rows):
                    label += f", {len(part.chunk.rows)} examples from row {part.chunk.rows[0]}"
                for share in split(items, max(1, count) * len(part.direct)):
                    yield Unit(label, partial(attack_chunk, part.chunk), share)

    def _transfer_units(self, parts: Sequence[Part]) -> Iterator[Unit[Any]]:
        code = self._prints.code(transfer_chunk).digest
        wanted: list[tuple[Chunk, dict[str, Transfer]]] = []
        for part in parts:
            for direct in part.direct if part.request.sources else ():
                # By content, since a GPU may not find the same proposals twice.
                sums = {s: self._runner.store.checksum(direct[s]) for s in part.request.sources}
                keys, items = {}, {}
                for head, entry in direct.items():
                    sources = others(sums, head)
                    keys[head] = key("transfers", code, entry, [sums[source] for source in sources])
                    items[keys[head]] = Transfer(head, entry, tuple(direct[s] for s in sources))
                part.transferred.append(keys)
                wanted.append((part.chunk, items))
        if wanted:
            missing = self._runner.missing("transfers", {k: None for _, w in wanted for k in w})
            for chunk, items in wanted:
                for share in split({k: v for k, v in items.items() if k in missing}, MAX_ITEMS):
                    yield Unit("transfer", partial(transfer_chunk, chunk), share)

    def _tables(self, part: Part, variant: int, transferred: bool) -> Iterator[pd.DataFrame]:
        def read(keys: dict[str, str], heads: Sequence[str]) -> dict[str, Arrays]:
            return {head: unpack(self._runner.store.read(keys[head])) for head in heads}

        request, direct = part.request, part.direct[variant]
        about = request.name, request.config.only(variant), part.chunk.examples(self.dataset)
        sources = read(direct, request.sources if transferred else ())
        for start in range(0, len(request.heads), HEADS_IN_A_TABLE):
            heads = request.heads[start : start + HEADS_IN_A_TABLE]
            if transferred:
                transfers = read(part.transferred[variant], heads)
                yield transfer_records(*about, read(direct, heads), transfers, sources)
            else:
                yield direct_records(*about, read(direct, heads))


def chunk_size(attack: Attack, inputs: str) -> int:
    return attack.chunk_size or CHUNKS[inputs]


def _library_version(attack: Attack) -> str | None:
    """A library's attack is code that computes the result. A missing one is reported on use."""
    try:
        return attack.library and version(attack.library)
    except PackageNotFoundError:
        return None
