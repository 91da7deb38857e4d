"""`index.html`, which needs no other file and runs no script."""

from base64 import b64encode
from collections.abc import Mapping
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from svib.data.examples import Dataset
from svib.evaluation.selection import looks_of
from svib.objectives.looks import objective_label
from svib.report.answer import about_audit, answer
from svib.report.markup import Table, spans
from svib.report.results import Results


def page(
    results: Results,
    dataset: Dataset,
    tables: Mapping[str, Table],
    figures: Mapping[str, Path],
    examples: Mapping[str, Table | Path],
) -> str:
    """`figures` are PNG files. `examples` has a table or a figure for each attack."""
    templates = Environment(
        loader=FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {"spans": spans, "objective": objective_label, "embedded": _embedded}
    return templates.get_template("page.html").render(
        results=results,
        answer=answer(results),
        audits=list(about_audit(results)),
        sizes={name: f"{len(part):,}" for name, part in dataset.splits.items()},
        held_out=dataset.held_out,
        notes=dataset.notes,
        present=len(set(dataset.splits["train"].labels)),
        classes=len(dataset.classes),
        is_features=dataset.inputs == "features",
        is_text=dataset.inputs == "text",
        seeds=results.heads["seed"][looks_of(results.heads) == 0].nunique(),
        fresh=results.heads["seed"][looks_of(results.heads) > 0].nunique(),
        tables=tables,
        figures=figures,
        examples=examples,
    )


def _embedded(png: Path) -> str:
    return f"data:image/png;base64,{b64encode(png.read_bytes()).decode()}"
