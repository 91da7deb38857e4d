"""Everything under `reports/<task>/` that is drawn from the tables and the records."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

from matplotlib.figure import Figure

from svib.core.formats import empty_folder, write_csv
from svib.core.paths import Layout
from svib.core.records import load_images
from svib.data.examples import Dataset
from svib.evaluation.measures import ACCURACY, Measure, Threat
from svib.report.accuracy import accuracy_figure
from svib.report.answer import answer
from svib.report.curves import curves_figure, training_figure
from svib.report.drawing import drawing
from svib.report.examples import images_figure, successes, texts_table
from svib.report.fonts import lettering
from svib.report.forest import forest_figure
from svib.report.frontier import frontier_figure
from svib.report.information import information_figure
from svib.report.latents import latents_figure
from svib.report.markup import Table, as_csv, as_latex, as_markdown
from svib.report.page import page
from svib.report.results import Results
from svib.report.summary import summary
from svib.report.sweep import sweep_figure
from svib.report.tables import tables

FORMS: dict[str, Callable[[Table], str]] = {"md": as_markdown, "tex": as_latex}
LINKS = {
    "findings": "The main findings, with their intervals and margins",
    "curves": "Robustness against the attack's budget",
    "sweep": "Each setting, on the measures that all of them have",
    "frontier": "Accuracy against robustness",
    "information": "The information plane",
}


def write_report(task: str, paths: Layout) -> str:
    """Write the report, and return the summary's text."""
    folder, dataset = paths.reports, Dataset.load(paths.splits)
    results = Results(task, folder)
    for part in ("figures", "tables", "examples"):
        empty_folder(folder / part)
    letters = lettering(dataset.classes)
    drawn = replace(dataset, classes=tuple(letters.names))
    with drawing(letters.families):
        figures = {
            name: _save(figure, folder / "figures" / name)
            for name, figure in _figures(results, paths, drawn).items()
        }
        shown = dataset if dataset.inputs == "text" else drawn
        examples = {} if dataset.inputs == "features" else dict(_examples(results, paths, shown))
    if letters.respelled:
        names = ", ".join(f"{new!r} is {old!r}" for old, new in letters.respelled.items())
        note = f"No installed font has these class names, so in figures {names}. Noto's fonts do."
        dataset = replace(dataset, notes=(*dataset.notes, note))
    if not examples:  # DVC warns of an empty output.
        (folder / "examples" / "none.txt").write_bytes(b"There is no success to show.\n")
    numbers = tables(results)
    for name, table in numbers.items():
        _write(table, folder / "tables" / name, FORMS)
    (folder / "index.html").write_bytes(page(results, dataset, numbers, figures, examples).encode())
    _write_bars(results, folder / "plots")

    opening, rest = "\n\n".join(answer(results)), summary(results)
    forest, *links = (f"![{about}](figures/{name}.png)" for name, about in LINKS.items())
    parts = [f"# {task}", opening, forest, rest, *links]
    (folder / "summary.md").write_bytes("\n\n".join(parts).encode() + b"\n")
    return f"{opening}\n\n{rest}"


def _figures(results: Results, paths: Layout, dataset: Dataset) -> dict[str, Figure]:
    return {
        "findings": forest_figure(results),
        "accuracy": accuracy_figure(results),
        "curves": curves_figure(results),
        "sweep": sweep_figure(results),
        "frontier": frontier_figure(results),
        "information": information_figure(results),
        "latents": latents_figure(results, paths.latents, dataset),
        "training": training_figure(results),
    }


def _examples(
    results: Results, paths: Layout, dataset: Dataset
) -> Iterator[tuple[str, Table | Path]]:
    for clean, records in successes(paths.attacks, results.selected, dataset.splits["test"]):
        name = records["family"].iloc[0]
        path = paths.reports / "examples" / name
        if dataset.inputs == "text":
            table = texts_table(clean, records, dataset.classes)
            _write(table, path, FORMS | {"csv": as_csv})
            yield name, table
        else:
            figure = images_figure(
                clean, records, load_images(paths.attacks), dataset.classes, results.looks
            )
            yield name, _save(figure, path)


def _save(figure: Figure, path: Path) -> Path:
    """Without dates or versions, so that the same results give the same bytes."""
    figure.savefig(png := path.with_suffix(".png"), dpi=120, metadata={"Software": None})
    figure.set_layout_engine("none")  # It is laid out already.
    unsigned = dict.fromkeys(("CreationDate", "Creator", "Producer"))
    figure.savefig(path.with_suffix(".pdf"), dpi=200, metadata=unsigned)
    return png


def _write(table: Table, path: Path, forms: dict[str, Callable[[Table], str]]) -> None:
    for suffix, form in forms.items():
        path.with_suffix(f".{suffix}").write_bytes(form(table).encode())


def _write_bars(results: Results, folder: Path) -> None:
    threats = (
        measure.threat
        for measure in results.attacked
        if not (measure.is_worst_case or measure.is_mean_distance)
    )
    first_attack = Measure(threat=next(threats, Threat("no_attack"))).column
    heads = results.heads.reindex(columns=["setting", ACCURACY.column, first_attack])
    for name, column in (("accuracy", ACCURACY.column), ("robustness", first_attack)):
        bars = heads.groupby("setting", sort=False)[column].mean().dropna()
        write_csv(
            folder / f"{name}.csv", bars.rename("accuracy").reset_index().assign(measure=column)
        )
