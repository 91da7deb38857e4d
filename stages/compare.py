"""Turn the records into tables, tests, masking checks and a verdict."""

from launch import Job, launch

from svib.analysis.tables import write_tables
from svib.formats import read_manifest, read_records
from svib.heads.index import read_index
from svib.records import load_attacks, load_groups

UNITS = {"own": "the features' own units", "std": "standard deviations of each feature"}


def compare(job: Job) -> None:
    backbone = read_manifest(job.paths.backbone)
    notes = list(backbone.get("notes", ()))
    if backbone["inputs"] == "features":
        unit = UNITS[next(iter(job.task.attacks.values())).unit]
        scaled = "The heads read standardised features. " * backbone["backbone"]["standardise"]
        notes.append(f"{scaled}Epsilon and distances are in {unit}.")
    write_tables(
        job.paths.reports,
        read_index(job.paths.heads),
        read_records(job.paths.predictions),
        read_records(job.paths.training),
        load_attacks(job.paths.attacks, without=["text"]),
        job.task.select.attack(job.task.attacks),
        read_manifest(job.paths.retention)["nats"],
        notes,
        load_groups(job.paths.splits),
    )


launch(compare)
