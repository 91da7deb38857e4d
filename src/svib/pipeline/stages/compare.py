"""Turn the records into findings, tables, tests, masking checks and a verdict."""

from collections.abc import Iterator
from pathlib import Path

from svib.core.formats import MANIFEST, read_manifest, read_records
from svib.core.plugins import FOLDER
from svib.core.records import load_attacks, load_groups, load_predictions
from svib.objectives.index import whole_index
from svib.pipeline.stage import TASK, Cost, Forecast, Job, Stage, Work, in_git
from svib.pipeline.stages.inputs import dataset_of
lazy from svib.evaluation.findings import Study
lazy from svib.evaluation.tables import write_tables

UNITS = {"own": "the features' own units", "std": "standard deviations of each feature"}
TABLES = (
    "findings.json",
    "heads.csv",
    "comparisons.csv",
    "curves.csv",
    "measures.json",
    "checks.json",
    "verdict.json",
)
# For a record: the bytes at this stage's peak, and the seconds.
RECORD_MEMORY, RECORD_SECONDS = 400, 5e-6


def run(job: Job) -> None:
    backbone = read_manifest(job.paths.backbone)
    notes = list(backbone.get("notes", ()))
    if backbone["inputs"] == "features":
        unit = UNITS[next(iter(job.task.attacks.values())).unit]
        scaled = "The heads read standardised features. " * backbone["backbone"]["standardise"]
        notes.append(f"{scaled}Epsilon and distances are in {unit}.")
    paths, task = job.paths, job.task
    predictions, deciding = load_predictions(paths), task.select.attack(task.attacks)
    records, groups = load_attacks(paths.attacks, without=["text"]), load_groups(paths.splits)
    study = Study.of(whole_index(paths), predictions, records, deciding, task.comparisons, groups)
    training, kept = read_records(paths.training), read_manifest(paths.retention)["nats"]
    write_tables(paths.reports, study, predictions, training, deciding, kept, notes)


def plan(job: Job, forecast: Forecast) -> Iterator[Work]:
    scored = sum(len(part) for name, part in dataset_of(job).splits.items() if name != "train")
    count = forecast.records + (len(job.task.grid.heads()) + forecast.fresh) * scored
    missing = 0 if forecast.is_current else count
    cost = Cost(count * RECORD_SECONDS, count * RECORD_MEMORY, 2**20)
    yield Work("records", count - missing, missing, lambda timings: cost)


STAGE = Stage(
    run,
    plan,
    params=("attacks", "select", "comparisons"),
    inputs=(
        *(TASK.splits, TASK.backbone / MANIFEST, TASK.retention, TASK.heads),
        *(TASK.predictions, TASK.training, TASK.attacks, TASK.fresh, Path(FOLDER)),
    ),
    outs=in_git(*(TASK.reports / name for name in TABLES)),
    metrics=in_git(TASK.reports / "metrics.json"),
    plots=in_git(
        TASK.reports / "plots/training.csv",
        template="stages/training.vl.json",
        x="epoch",
        y="value",
        title="${item.task}: training of the selected settings",
    ),
)
