"""Choosing the successful attacks to show."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pyarrow.compute import field

from svib.core.records import load_attacks
from svib.data.examples import Examples


def successes(
    folder: Path, selected: pd.DataFrame, test: Examples
) -> Iterator[tuple[Any, pd.DataFrame]]:
    """For each attack, a clean input and a record for each objective that was fooled on it.

    It is the stored example that fooled the most objectives, and then the one with the smallest
    budget or the shortest text. So it shows what an attack looks like, and is no measurement.
    """
    wanted = (field("split") == "test") & (field("access") != "transfer")
    wanted &= field("head").isin(list(selected["head"]))
    wanted &= field("text" if test.is_text else "image").is_valid()
    records = selected[["head", "objective"]].merge(load_attacks(folder, where=wanted), on="head")
    fooled = records["prediction"] != records["label"]
    records = records[fooled & (records["prediction"] == records["target"]).fillna(True)]
    records = records.assign(length=records["text"].str.len().fillna(0))
    for _, rows in records.groupby("family", sort=False):
        groups = rows.groupby(["attack", "example"], sort=False)
        ranks = groups.agg(
            fooled=("objective", "nunique"), budget=("budget", "first"), length=("length", "min")
        )
        best = ranks.sort_values(list(ranks), ascending=[False, True, True], kind="stable").index[0]
        clean = test[np.flatnonzero(test.ids == best[1])].loaded().values[0]
        yield clean, groups.get_group(best).drop_duplicates("objective")
