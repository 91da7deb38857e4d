"""Attack the heads: on validation data to choose settings, then on test data."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path

import pandas as pd

from svib.attacks.base import ImageAttack
from svib.attacks.probe import PROBE_SIZE, unbounded_attack
from svib.core.formats import read_csv, read_records
from svib.core.paths import PRETRAINED
from svib.core.plugins import FOLDER
from svib.core.records import save_attacks
from svib.evaluation.scores import head_table, scores_of
from svib.evaluation.selection import selection
from svib.objectives.index import index_of, index_rows, read_index
from svib.pipeline.stage import TASK, Cost, Forecast, Job, Stage, Work, cached
from svib.pipeline.stages.inputs import dataset_of
from svib.pipeline.stages.prepare import stored_bytes
lazy from svib.attacks.evaluator import attacked_rows
lazy from svib.models.stored import head_file
lazy from svib.pipeline.stages.attack_results import HEADS_BYTES, AttackResults, Request, chunk_size
lazy from svib.pipeline.timings import Timings

# Of a record on disk.
RECORD_BYTES = 60
# The probe has all but no budget, and so succeeds at once.
PROBE_STEPS = 3
SAMPLE = 16


def run(job: Job) -> None:
    index, results = read_index(job.paths.heads), AttackResults(job)
    job.check_attacks(results.dataset)
    trained = index[~index["failed"]]
    validation = results.run(_on_validation(job, trained))
    on_val = [
        pd.concat(table.drop(columns=["text", "pixels"]) for table in results.records(parts))
        for parts in validation
    ]
    predictions = read_records(job.paths.predictions)
    table = head_table(index, scores_of(predictions, *on_val))
    chosen = selection(table, predictions, job.task.select.attack(job.task.attacks))["selected"]
    *test, probe = results.run(_on_test(job, trained, list(index["head"][chosen])))
    save_attacks(job.paths.attacks, chain(*map(results.records, [*test, *validation, probe])))


def plan(job: Job, forecast: Forecast) -> Iterator[Work]:
    """An objective keeps the setting that the last run selected, or else takes its first."""
    has_pretrained = job.task.backbone.finetune or head_file(job.paths.heads, PRETRAINED).exists()
    index = index_of(index_rows(job.task.grid.heads(), (), bool(has_pretrained)))
    stored = [head for head in index["head"] if head_file(job.paths.heads, head).exists()]
    index = index[index["head"].isin([PRETRAINED, *stored, *(h.name for h in forecast.untrained)])]
    table = job.paths.reports / "heads.csv"
    last = read_csv(table).query("selected")["setting"] if table.exists() else []
    winners = pd.concat([index[index["setting"].isin(last)], index]).drop_duplicates("objective")
    selected = list(index["head"][index["setting"].isin(winners["setting"])])
    for request in (*_on_validation(job, index), *_on_test(job, index, selected)):
        examples = len(attacked_rows(request.config, dataset_of(job).splits[request.split]))
        each = examples * len(request.config.variants(""))
        known = [head for head in request.heads if head in stored]
        total, missing = each * len(request.heads), each * (len(request.heads) - len(known))
        if known and not forecast.is_current:
            missing += AttackResults(job).lacking(replace(request, heads=known))
        forecast.records += total * (1 + bool(request.sources))
        cost = partial(_cost, job, request, examples, missing, missing == total)
        yield Work(f"{request.name} on {request.split}", total - missing, missing, cost)


def _on_validation(job: Job, heads: pd.DataFrame) -> list[Request]:
    """The one variant that selects settings, if any does."""
    return [
        Request(name, attack.only(position), "val", list(heads["head"]))
        for name, attack in job.task.attacks.items()
        for position, variant in enumerate(attack.variants(name))
        if variant == job.task.select.attack(job.task.attacks)
    ]


def _on_test(job: Job, heads: pd.DataFrame, selected: list[str]) -> list[Request]:
    """Each attack, and last the probe of the masking checks."""
    attacks, chosen = job.task.attacks, {"all": list(heads["head"]), "selected": selected}
    mle = list(heads["head"][heads["objective"] == "mle"])
    most = max(PROBE_SIZE if a.examples == "all" else a.examples for a in attacks.values())
    test, first = dataset_of(job).splits["test"], next(iter(attacks.values()))
    probe = unbounded_attack(test, min(PROBE_SIZE, most), first)
    return [
        *(
            Request(name, attack, "test", chosen[attack.heads], mle if attack.transfers else ())
            for name, attack in attacks.items()
        ),
        Request("unbounded", probe, "probe", selected),
    ]


def _cost(
    job: Job, request: Request, examples: int, missing: int, is_new: bool, timings: Timings
) -> Cost:
    attack, split = request.config, dataset_of(job).splits[request.split]
    forward, gradient, backward, shared = attack.passes(timings.backbone, split[:SAMPLE])
    gradient = min(gradient, PROBE_STEPS) if request.purpose == "probe" else gradient
    # Heads that have met these examples left their shared queries in the store.
    seconds = (missing * (forward + 1) + examples * (2 + shared * is_new)) * timings.forward
    if gradient or backward:
        seconds += missing * gradient * timings.gradient
        seconds += missing * backward * max(0.0, timings.gradient - timings.forward)
    memory = 2 * min(HEADS_BYTES, len(request.heads) * timings.head_bytes)
    disk = RECORD_BYTES + len(request.sources) / len(request.heads) * timings.feature_bytes
    if isinstance(attack, ImageAttack) and not split.is_text:
        image = 4 * math.prod(split.values.shape[1:])  # In float32.
        memory += 2 * image * min(examples, chunk_size(attack, "image"))
        disk += image * min(1, attack.keep / examples)
    else:
        disk += stored_bytes(split) / len(split)
    return Cost(seconds, memory, int(disk * missing))


STAGE = Stage(
    run,
    plan,
    params=("attacks", "select"),
    outside=("model", "attacks"),
    inputs=(TASK.splits, TASK.backbone, TASK.heads, TASK.predictions, Path(FOLDER)),
    outs=cached(TASK.attacks),
    uses_store=True,
)
