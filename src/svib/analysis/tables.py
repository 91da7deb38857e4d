"""The small results that git tracks."""

import json
import math
from pathlib import Path
from typing import Any

import pandas as pd

from svib.analysis.measures import reported_measures
from svib.heads.objectives import KNOBS


def headline(heads: pd.DataFrame) -> dict[str, dict[str, Any]]:
    """For each objective, its selected setting and that setting's means over seeds."""
    metrics = {}
    for objective, rows in heads[heads["selected"]].groupby("objective", sort=False):
        knobs = rows[list(KNOBS)].iloc[0].dropna().to_dict()
        means = rows[reported_measures(heads)].mean().round(6)
        # DVC shows NaN as changed in every diff, and JSON has no infinity.
        finite = {name: mean if math.isfinite(mean) else None for name, mean in means.items()}
        metrics[str(objective)] = knobs | finite
    return metrics


def write_tables(folder: Path, heads: pd.DataFrame, comparisons: pd.DataFrame) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    write_csv(folder / "heads.csv", heads)
    write_csv(folder / "comparisons.csv", comparisons)
    text = json.dumps(headline(heads), indent=2, allow_nan=False)
    (folder / "metrics.json").write_bytes(text.encode() + b"\n")


def write_csv(path: Path, table: pd.DataFrame) -> None:
    table.to_csv(path, index=False, float_format="%.10g", lineterminator="\n")
