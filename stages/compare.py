"""Turn the records into tables, tests, masking checks and a verdict."""

from launch import Job, launch

from svib.analysis.tables import write_tables
from svib.formats import read_manifest, read_records
from svib.heads.index import read_index
from svib.records import load_attacks


def compare(job: Job) -> None:
    write_tables(
        job.paths.reports,
        read_index(job.paths.heads),
        read_records(job.paths.predictions),
        read_records(job.paths.training),
        load_attacks(job.paths.attacks, without=["text"]),
        job.task.select.attack(job.task.attacks),
        read_manifest(job.paths.retention)["nats"],
        read_manifest(job.paths.backbone).get("notes", ()),
    )


launch(compare)
