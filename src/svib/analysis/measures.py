"""Each head's numbers, derived from per-example records, with their denominators."""

import numpy as np
import pandas as pd


def accuracy_column(attack: str | None, split: str) -> str:
    """The column of `heads.csv` for accuracy on `split`: under `attack`, or clean for None."""
    if attack is None:
        return f"{split}_accuracy"
    return f"{attack}_accuracy" if split == "test" else f"{split}_{attack}_accuracy"


def head_table(
    index: pd.DataFrame, predictions: pd.DataFrame, attacks: pd.DataFrame | None = None
) -> pd.DataFrame:
    """`index` with a column for each measure. A head without records gets empty cells."""
    columns: dict[str, pd.Series] = {}
    for split, records in predictions.groupby("split", sort=False):
        right = records["prediction"] == records["label"]
        columns |= _share(accuracy_column(None, str(split)), right, records["head"])
    groups = () if attacks is None else attacks.groupby(["split", "attack"], sort=False)
    for (split, attack), records in groups:
        columns |= _under_attack(accuracy_column(str(attack), str(split)), records)
    table = index.join(pd.DataFrame(columns), on="head")
    return table.astype({name: "Int64" for name in columns if name.endswith("_n")})


def _share(column: str, hits: pd.Series, heads: pd.Series) -> dict[str, pd.Series]:
    by_head = hits.groupby(heads)
    return {column: by_head.mean(), column.removesuffix("accuracy") + "n": by_head.size()}


def _under_attack(column: str, records: pd.DataFrame) -> dict[str, pd.Series]:
    was_right = records["clean_prediction"] == records["label"]
    columns = _share(
        column, was_right & (records["prediction"] == records["label"]), records["head"]
    )
    if records["target"].notna().all():
        prefix = column.removesuffix("accuracy")
        attacked = records[was_right]
        reached = (attacked["prediction"] == attacked["target"]).astype(bool)
        # A failure counts as unbounded, or a head that resists more would look no better.
        distance = attacked["distance"].where(reached, np.inf)
        columns[prefix + "attacked_n"] = was_right.groupby(records["head"]).sum()
        columns[prefix + "success"] = reached.groupby(attacked["head"]).mean()
        columns[prefix + "distance"] = distance.groupby(attacked["head"]).median()
    return columns


def reported_measures(heads: pd.DataFrame) -> list[str]:
    """The columns of `heads` that measure a head on test data."""
    endings = ("_accuracy", "_success", "_distance")
    return [name for name in heads if name.endswith(endings) and not name.startswith("val_")]
