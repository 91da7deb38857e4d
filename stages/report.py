"""Draw the figures from the tables, and print the results."""

from launch import Job, launch

from svib.report.files import write_report


def report(job: Job) -> None:
    summary = write_report(job.name, job.paths.reports)
    text = f"\n{job.name}\n\n{summary}\n\nReport: {job.paths.reports.as_posix()}/summary.md\n"
    # An output that git does not track, so that a fresh clone runs this stage and prints.
    job.paths.summary.parent.mkdir(parents=True, exist_ok=True)
    job.paths.summary.write_bytes(text.encode())
    print(text)


launch(report)
