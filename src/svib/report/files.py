"""Everything under `reports/<task>/` that is drawn from the tables and the records."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

from matplotlib.figure import Figure

from svib.data.examples import Dataset
from svib.formats import empty_folder, write_csv
from svib.layout import Layout
from svib.records import load_images
from svib.report.accuracy import accuracy_figure
from svib.report.curves import curves_figure
from svib.report.drawing import drawing
from svib.report.fonts import lettering
from svib.report.frontier import frontier_figure
from svib.report.images import images_figure
from svib.report.information import information_figure
from svib.report.latents import latents_figure
from svib.report.markup import Table, as_csv, as_latex, as_markdown
from svib.report.page import page
from svib.report.results import Results
from svib.report.successes import successes
from svib.report.summary import summary
from svib.report.sweep import sweep_figure
from svib.report.tables import tables
from svib.report.texts import texts_table
from svib.report.training import training_figure

FORMS: dict[str, Callable[[Table], str]] = {"md": as_markdown, "tex": as_latex}
LINKS = {
    "curves": "Robustness against the attack's budget",
    "sweep": "Each setting, on the measures that all of them have",
    "frontier": "Accuracy against robustness",
    "information": "The information plane",
}


def write_report(task: str, paths: Layout) -> str:
    """Write the report, and return the summary's text."""
    folder, dataset = paths.reports, Dataset.load(paths.splits)
    results = Results.load(task, folder)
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

    text = summary(results.heads, results.reported, results.verdict, results.checks)
    links = "\n\n".join(f"![{about}](figures/{name}.png)" for name, about in LINKS.items())
    (folder / "summary.md").write_bytes(f"# {task}\n\n{text}\n\n{links}\n".encode())
    return text


def _figures(results: Results, paths: Layout, dataset: Dataset) -> dict[str, Figure]:
    # A sweep needs every setting, except for the paper's targeted attack, which is too slow.
    everywhere = results.of_all(results.headline)
    swept = [m for m in results.headline if m.endswith("_distance") or m in everywhere]
    swept = [measure for measure in swept if not measure.endswith("_success")]
    return {
        "accuracy": accuracy_figure(results),
        "curves": curves_figure(results.task, results.curves),
        "sweep": sweep_figure(results.task, results.heads, swept),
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
            figure = images_figure(clean, records, load_images(paths.attacks), dataset.classes)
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
    attacks = (name for name in results.headline[1:] if not name.startswith("worst_"))
    first_attack = next(attacks, "no_attack_").rpartition("_")[0] + "_accuracy"
    heads = results.heads.reindex(columns=["setting", "test_accuracy", first_attack])
    for name, column in (("accuracy", "test_accuracy"), ("robustness", first_attack)):
        bars = heads.groupby("setting", sort=False)[column].mean().dropna()
        write_csv(
            folder / f"{name}.csv", bars.rename("accuracy").reset_index().assign(measure=column)
        )
