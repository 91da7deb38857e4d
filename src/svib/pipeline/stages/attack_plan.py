"""What the attack stage would compute. It assumes the last run's settings and looks, or else each
objective's first setting and the whole budget of seeds."""

import json
import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

import pandas as pd

from svib.attacks.base import Attack, ImageAttack
from svib.attacks.distance.attack import Distance
from svib.attacks.distance.judge import Wanted
from svib.attacks.distance.survey import Survey
from svib.attacks.evaluator import attacked_rows
from svib.core.formats import empty_folder, read_csv
from svib.core.paths import PRETRAINED
from svib.evaluation.measures import ACCURACY, Measure, Threat
from svib.evaluation.needs import usual_examples, usual_seeds
from svib.evaluation.outcomes import UNDECIDED, Rule
from svib.evaluation.selection import looks_of
from svib.models.stored import head_file
from svib.objectives.index import index_of, index_rows
from svib.pipeline.executors.runner import NotStored
from svib.pipeline.stage import Cost, Forecast, Job, Work
from svib.pipeline.stages.attack_requests import baseline, on_test, on_validation, surveys_of
from svib.pipeline.stages.attack_results import HEADS_BYTES, AttackResults, Request, chunk_size
from svib.pipeline.stages.distance_results import StoredSearches
from svib.pipeline.stages.fresh_seeds import heads_at, rows_at
from svib.pipeline.stages.inputs import dataset_of
from svib.pipeline.stages.prepare import stored_bytes
from svib.pipeline.stages.trained_heads import training_cost, untrained
from svib.pipeline.timings import Timings

# Of a record on disk.
RECORD_BYTES = 60
# The probe has all but no budget, and so succeeds at once.
PROBE_STEPS = 3
SAMPLE = 16


def plan_attacks(job: Job, forecast: Forecast) -> Iterator[Work]:
    has_pretrained = job.task.backbone.finetune or head_file(job.paths.heads, PRETRAINED).exists()
    rows = index_rows(job.task.grid.heads(), (), bool(has_pretrained))
    to_train = {PRETRAINED, *(head.name for head in forecast.untrained)}
    rows = [row for row in rows if row["head"] in to_train or _is_stored(job, row["head"])]
    grid, table = index_of(rows), job.paths.reports / "heads.csv"
    last = read_csv(table).query("selected") if table.exists() else grid[:0]
    winners = pd.concat([grid[grid["setting"].isin(last["setting"])], grid])
    winners = winners.drop_duplicates("objective")["setting"]
    if job.task.has_fresh_seeds:
        if not forecast.is_current:
            empty_folder(job.paths.fresh)
        fresh = []
        for look in range(1, len(job.task.comparisons.looks) + 1):
            settings = [s for s in winners if s != PRETRAINED and _reaches(job, last, s, look)]
            fresh += (heads := heads_at(job, settings, look))
            rows += rows_at(heads, look)
        lacking = [] if forecast.is_current else untrained(job, fresh, job.paths.fresh)
        cost = partial(training_cost, job, lacking)
        forecast.fresh = len(fresh)
        yield Work("fresh heads", len(fresh) - len(lacking), len(lacking), cost, _outlook(job))
    index = index_of(rows).assign(selected=lambda heads: heads["setting"].isin(winners))
    for place, survey in enumerate(surveys_of(job).values()):
        yield from _searches(job, forecast, survey, index, last if place == 0 else None)
    for request in (*on_validation(job, grid), *on_test(job, index)):
        examples = len(attacked_rows(request.config, dataset_of(job).splits[request.split]))
        each = examples * len(request.config.variants(""))
        known = [head for head in request.heads if forecast.is_current or _is_stored(job, head)]
        total, missing = each * len(request.heads), each * (len(request.heads) - len(known))
        if known and not forecast.is_current:
            missing += AttackResults(job).lacking(replace(request, heads=known))
        forecast.records += total * (1 + bool(request.sources))
        cost = partial(_cost, job, request, examples, missing, missing == total)
        yield Work(f"{request.name} on {request.split}", total - missing, missing, cost)


def _is_stored(job: Job, head: str) -> bool:
    return head_file(job.paths.folder_of(head), head).exists()


def _reaches(job: Job, last: pd.DataFrame, setting: str, look: int) -> bool:
    """Whether the last run took the setting so far, or gave no sign of stopping sooner."""
    before, looks = looks_of(last)[last["setting"] == setting], job.task.comparisons.looks
    seeds = int((before > 0).sum())
    return not seeds or _open_findings(job) != [] or seeds > [0, *looks][look - 1]


def _open_findings(job: Job) -> list[str]:
    """Of the last run, in words."""
    file = job.paths.reports / "findings.json"
    findings = json.loads(file.read_bytes()) if file.exists() else []
    return [f["text"] for f in findings if f["main"] and f["outcome"] == UNDECIDED]


def _outlook(job: Job) -> str:
    if found := _open_findings(job):
        return "\n".join(["The last run left these open:", *(f"- {text}" for text in found)])
    comparisons, has = job.task.comparisons, len(dataset_of(job).splits["test"])

    def rule(measure: Measure) -> Rule:
        margin = comparisons.margin(measure)
        assert margin
        return Rule(measure, margin, len(comparisons.looks))

    takes = usual_examples(rule(ACCURACY), comparisons.seeds)
    looks = ", ".join(map(str, comparisons.looks))
    lines = [
        f"The run may stop at {looks} fresh seeds (comparisons.seeds). Where heads disagree as on "
        f"`digits`, test_accuracy takes about {takes:,} "
        f"test examples to decide, and there are {has:,} (data.test)."
    ]
    for name, attack in list(job.task.distances.items())[:1]:
        measure, each = Measure("mean_distance", threat=Threat(name)), attack.examples
        if rule(measure).margin.is_relative and isinstance(each, int):
            seeds = usual_seeds(rule(measure), each)
            lines.append(f"{measure.column} takes about {seeds} seeds of {each} examples.")
    return " ".join(lines)


def _searches(
    job: Job, forecast: Forecast, survey: Survey, index: pd.DataFrame, last: pd.DataFrame | None
) -> Iterator[Work]:
    """`last` has the last run's selected heads, if this is the distance that grows."""
    name, seeded, stored = survey.name, index.dropna(subset="seed"), StoredSearches(job)
    grid, fresh = seeded[looks_of(seeded) == 0], seeded[looks_of(seeded) > 0]
    column = Measure("mean_distance", threat=Threat(name)).column
    if last is None:
        fresh = fresh[fresh["look"] == 1]
    elif column in last and not _open_findings(job):
        fresh = fresh[~fresh["head"].isin(last["head"][last[column].isna()])]

    def work(label: str, attack: Distance, split: str, wanted: Sequence[Wanted]) -> Work:
        missing = 0 if forecast.is_current else stored.lacking(attack, split, wanted)
        forecast.records += len(wanted)
        cost = partial(_search_cost, job, attack, missing)
        return Work(f"{name} {label}", len(wanted) - missing, missing, cost)

    if survey.attack.cap == "auto":
        heads, uncapped = baseline(grid), survey.attack
        wanted = survey.wanted(heads, "val", survey.examples_for_cap(len(heads)))
        with suppress(NotStored):
            if not forecast.is_current and all(_is_stored(job, head) for head in heads["head"]):
                survey = survey.with_cap(heads)
        missing = len(wanted) * (survey.attack.cap == "auto" and not forecast.is_current)
        cost = partial(_search_cost, job, uncapped, missing)
        yield Work(f"{name} cap", len(wanted) - missing, missing, cost)
    attack = survey.attack
    if job.task.select.attack(job.task.attacks) == name:
        yield work("on val", attack.quick(), "val", survey.wanted(grid, "val"))
    swept = survey.wanted(grid, "test") if attack.heads == "all" else []
    yield work("on test", attack, "test", [*swept, *survey.wanted(fresh, "test")])
    yield work("audit", attack.thorough(), "test", survey.audited(fresh, fresh))


def _search_cost(job: Job, attack: Attack, missing: int, timings: Timings) -> Cost:
    split = dataset_of(job).splits["test"]
    forward, gradient, _, _ = attack.passes(timings.backbone, split[:SAMPLE])
    seconds = forward * timings.forward + (gradient and gradient * timings.gradient)
    # A direction has a byte for each pixel, and a search holds some forty images' worth.
    size = stored_bytes(split) // len(split) if split.is_text else math.prod(split.values.shape[1:])
    memory = min(missing, timings.backbone.batch_size) * 160 * size + missing * size
    return Cost(missing * seconds, memory, missing * (RECORD_BYTES + 2 * size))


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
