"""Attack the heads: on validation data to choose settings, then on test data."""

from collections.abc import Iterator
from itertools import chain
from pathlib import Path

import pandas as pd

from svib.core.formats import empty_folder, read_records, write_manifest
from svib.core.plugins import FOLDER
from svib.core.records import save_attacks
from svib.objectives.index import read_index, whole_index
from svib.pipeline.stage import TASK, Forecast, Job, Stage, Work, cached
lazy from svib.evaluation.scores import head_table, scores_of
lazy from svib.evaluation.selection import looks_of, selection, under_test
lazy from svib.pipeline.stages.attack_plan import plan_attacks
lazy from svib.pipeline.stages.attack_requests import baseline, on_test, on_validation, surveys_of
lazy from svib.pipeline.stages.attack_results import AttackResults
lazy from svib.pipeline.stages.fresh_seeds import FreshSeeds


def run(job: Job) -> None:
    task, index, results = job.task, read_index(job.paths.heads), AttackResults(job)
    job.check_attacks(results.dataset)
    empty_folder(job.paths.fresh)
    write_manifest(job.paths.fresh, heads=[])
    trained, deciding = index[~index["failed"]], task.select.attack(task.attacks)
    grid = trained.dropna(subset="seed")
    surveys = {name: survey.with_cap(baseline(grid)) for name, survey in surveys_of(job).items()}
    validation = results.run(on_validation(job, trained))
    searched = [surveys[deciding].on_validation(grid)] if deciding in surveys else []
    on_val = searched or [
        pd.concat(table.drop(columns=["text", "pixels"]) for table in results.records(parts))
        for parts in validation
    ]
    predictions = read_records(job.paths.predictions)
    table = head_table(index, scores_of(predictions, *on_val))
    chosen = index[selection(table, predictions, deciding)["selected"]]
    settings = dict(chosen.dropna(subset="seed")[["objective", "setting"]].to_numpy())
    if task.has_fresh_seeds and settings:
        main = next(iter(surveys.values()), None)
        searched = [*FreshSeeds(job, settings, predictions, on_val).grow(main), *searched]
    heads = whole_index(job.paths)
    heads["selected"] = heads["setting"].isin(chosen["setting"]) & ~heads["failed"]
    first = under_test(heads, 1)[lambda rows: looks_of(rows) == 1]
    for place, survey in enumerate(surveys.values()):
        if place and len(first):
            searched += survey.on_test(first, task.comparisons.pairs_of(task.grid.objectives))
        if survey.attack.heads == "all":
            searched += survey.on_test(grid)
    *test, probe = results.run(on_test(job, heads))
    save_attacks(
        job.paths.attacks, chain(searched, *map(results.records, [*test, *validation, probe]))
    )


def plan(job: Job, forecast: Forecast) -> Iterator[Work]:
    return plan_attacks(job, forecast)


STAGE = Stage(
    run,
    plan,
    params=("head", "train", "grid", "attacks", "select", "comparisons"),
    outside=("model", "objectives", "attacks"),
    inputs=(TASK.splits, TASK.backbone, TASK.features, TASK.heads, TASK.predictions, Path(FOLDER)),
    outs=cached(TASK.attacks, TASK.fresh),
    uses_store=True,
)
