"""Draw the figures, tables and page from the records, and print the results."""

from launch import Job, launch

from svib.report.files import write_report


def report(job: Job) -> None:
    summary = write_report(job.name, job.paths)
    print(f"\n{job.name}\n\n{summary}\n\nReport: {job.paths.reports.as_posix()}/index.html\n")


launch(report)
