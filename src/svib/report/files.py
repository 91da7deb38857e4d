"""Everything under `reports/<task>/` that is drawn from the tables."""

import json
from pathlib import Path

import pandas as pd

from svib.formats import write_csv
from svib.heads.objectives import KNOBS
from svib.report.curves import curves_figure
from svib.report.summary import summary
from svib.report.sweep import sweep_figure


def write_report(task: str, folder: Path) -> str:
    """Write the figures, DVC's plot data and `summary.md`, and return the summary's text."""
    heads = pd.read_csv(folder / "heads.csv")
    metrics, verdict, checks = (
        json.loads((folder / f"{name}.json").read_bytes())
        for name in ("metrics", "verdict", "checks")
    )
    headline = [name for name in next(iter(metrics.values())) if name not in KNOBS]
    text = summary(heads, headline, verdict, checks)
    for part in ("figures", "plots"):
        (folder / part).mkdir(exist_ok=True)

    # A sweep needs every setting, except for the paper's targeted attack, which is too slow.
    sound = heads[~heads["failed"]]
    swept = [m for m in headline if m.endswith("_distance") or sound[m].notna().all()]
    figures = {
        "curves": curves_figure(task, pd.read_csv(folder / "curves.csv")),
        "sweep": sweep_figure(task, heads, [m for m in swept if not m.endswith("_success")]),
    }
    for name, figure in figures.items():
        figure.savefig(folder / "figures" / f"{name}.png", dpi=120, metadata={"Software": None})

    first_attack = next(name for name in headline[1:] if not name.startswith("worst_"))
    first_attack = first_attack.rpartition("_")[0] + "_accuracy"
    for name, column in (("accuracy", "test_accuracy"), ("robustness", first_attack)):
        bars = heads.groupby("setting", sort=False)[column].mean().dropna().rename("accuracy")
        write_csv(folder / "plots" / f"{name}.csv", bars.reset_index().assign(measure=column))

    links = (
        "![Robustness against the attack's budget](figures/curves.png)\n\n"
        "![Accuracy and robustness of each setting](figures/sweep.png)"
    )
    (folder / "summary.md").write_bytes(f"# {task}\n\n{text}\n\n{links}\n".encode())
    return text
