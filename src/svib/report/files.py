"""Everything under `reports/<task>/` that is drawn from the tables."""

from pathlib import Path

import pandas as pd

from svib.analysis.measures import reported_measures
from svib.analysis.tables import write_csv
from svib.report.style import shown_measures
from svib.report.summary import summary
from svib.report.sweep import sweep_figure


def write_report(task: str, folder: Path) -> str:
    """Write the figure, DVC's plot data and `summary.md`, and return the summary's text."""
    heads = pd.read_csv(folder / "heads.csv")
    text = summary(heads, pd.read_csv(folder / "comparisons.csv"))
    for part in ("figures", "plots"):
        (folder / part).mkdir(exist_ok=True)

    figure = sweep_figure(
        task, heads, [m for m in shown_measures(heads) if not m.endswith("_success")]
    )
    figure.savefig(folder / "figures" / "sweep.png", dpi=130, metadata={"Software": None})

    means = heads.groupby("setting", sort=False)[reported_measures(heads)].mean()
    for name, column in (("accuracy", "test_accuracy"), ("robustness", means.columns[1])):
        bars = means[column].dropna().rename("accuracy").reset_index()
        write_csv(folder / "plots" / f"{name}.csv", bars.assign(measure=column))

    page = f"# {task}\n\n{text}\n\n![Accuracy and robustness of each setting](figures/sweep.png)\n"
    (folder / "summary.md").write_bytes(page.encode())
    return text
