"""Draw the figures, tables and page from the records, and print the results."""

from collections.abc import Iterator
from pathlib import Path

from svib.core.plugins import FOLDER
from svib.pipeline.stage import TASK, Cost, Forecast, Job, Stage, Work, cached, in_git
from svib.pipeline.stages import compare
lazy from svib.report.files import write_report

FIGURES = (
    "accuracy",
    "curves",
    "findings",
    "frontier",
    "information",
    "latents",
    "sweep",
    "training",
)
DRAWING_SECONDS = 8
BARS = {"accuracy": "clean test accuracy", "robustness": "test accuracy under the first attack"}


def run(job: Job) -> None:
    summary = write_report(job.name, job.paths)
    print(f"\n{job.name}\n\n{summary}\n\nReport: {job.paths.reports.as_posix()}/index.html\n")


def plan(job: Job, forecast: Forecast) -> Iterator[Work]:
    done = int(forecast.is_current)
    yield Work("pages", done, 1 - done, lambda timings: Cost(DRAWING_SECONDS, disk=2**22))


def _figures(suffix: str) -> list[Path]:
    return [TASK.reports / f"figures/{name}.{suffix}" for name in FIGURES]


STAGE = Stage(
    run,
    plan,
    inputs=(
        *(TASK.splits, TASK.latents, TASK.attacks, Path(FOLDER)),
        *(*compare.STAGE.outs, *compare.STAGE.metrics, *compare.STAGE.plots),
    ),
    # The page and the examples quote the data, so git does not get them.
    outs=in_git(TASK.reports / "summary.md", TASK.reports / "tables")
    | cached(TASK.reports / "index.html", TASK.reports / "examples", *_figures("pdf")),
    plots=in_git(*_figures("png"))
    | {
        TASK.reports / f"plots/{name}.csv": {"cache": False, "template": "bar_horizontal"}
        | {"x": "accuracy", "y": "setting", "title": "${item.task}: " + title}
        for name, title in BARS.items()
    },
)
