"""Turn the records into tables: every head's numbers, the selected settings and the tests."""

from launch import Job, launch

from svib.analysis.measures import head_table
from svib.analysis.selection import select
from svib.analysis.significance import compare
from svib.analysis.tables import write_tables
from svib.formats import read_records
from svib.heads.index import read_index


def tabulate(job: Job) -> None:
    index = read_index(job.paths.heads)
    heads = head_table(index, read_records(job.paths.predictions), read_records(job.paths.attacks))
    selected = select(heads, job.task.select.attack(job.task.attacks))
    heads.insert(len(index.columns), "selected", selected)
    write_tables(job.paths.reports, heads, compare(heads))


launch(tabulate)
