"""Choosing each objective's setting on validation data.

A head that always names one class is right on that class under any attack. So classes weigh
equally, and only settings that classify about as well as MLE compete.
"""

import math
from collections.abc import Iterable

import pandas as pd

from svib.core.paths import PRETRAINED
from svib.evaluation.measures import VAL_BALANCED, Measure, Threat

# Of balanced accuracy on clean validation data, against MLE.
MOST_LOSS = 0.05
# A head has collapsed if it gives one class this share of its answers.
COLLAPSED_SHARE = 0.95
# What the other objectives are measured against. They have nothing to choose from.
BASELINES = ("mle", PRETRAINED)


def selection(heads: pd.DataFrame, predictions: pd.DataFrame, attack: str | None) -> pd.DataFrame:
    """The columns `selected`, `qualified` and `collapsed` for the rows of `heads`. Fresh seeds
    take no part, and follow their setting."""
    heads = heads.assign(collapsed=heads["head"].isin(collapsed(predictions)))
    grid = heads[looks_of(heads) == 0]
    grid = grid.assign(qualified=qualified(grid))
    settings = grid.assign(selected=select(grid, attack)).groupby("setting")
    chosen = heads[["setting"]].join(settings[["selected", "qualified"]].any(), on="setting")
    chosen["selected"] &= ~heads["failed"]
    return chosen.drop(columns="setting").assign(collapsed=heads["collapsed"])


def looks_of(heads: pd.DataFrame) -> pd.Series:
    """The look at which each fresh seed joined the test, and 0 for the grid's heads."""
    return heads.reindex(columns=["look"])["look"].fillna(0).astype(int)


def under_test(heads: pd.DataFrame, look: float = math.inf) -> pd.DataFrame:
    """The selected heads that tests take, up to a look: the fresh ones, if the task has any."""
    looks = looks_of(heads)
    is_fresh = looks.between(1, look) | heads["seed"].isna()
    return heads[heads["selected"] & (is_fresh | (not looks.any()))]


def in_common(heads: pd.DataFrame, columns: Iterable[str]) -> pd.DataFrame:
    """The tested heads. Each of `columns` is kept for the looks that every objective reached,
    since later ones bring other examples."""
    rows = under_test(heads)
    looks, seeded = looks_of(rows), rows["seed"].notna()
    for column in columns:
        reached = looks[seeded & rows[column].notna()].groupby(rows["objective"]).max()
        rows = rows.assign(**{column: rows[column].mask(looks > reached.min())})
    return rows


def collapsed(predictions: pd.DataFrame) -> list[str]:
    """The heads that name one class nearly always on validation data, whatever the true one."""
    val = predictions[predictions["split"] == "val"]
    if (classes := val["label"].nunique()) < 2:
        return []
    shares = val.groupby(["head", "label"])["prediction"].value_counts(normalize=True)
    largest = shares.groupby(["head", "prediction"]).sum().groupby("head").max() / classes
    return list(largest.index[largest.round(12) >= COLLAPSED_SHARE])


def reference(heads: pd.DataFrame) -> float:
    """MLE's balanced accuracy on validation data, or the best setting's if MLE diverged."""
    means = heads.groupby("setting")[VAL_BALANCED.column].mean().dropna()
    return float(means.get("mle", means.drop(PRETRAINED, errors="ignore").max()))


def qualified(heads: pd.DataFrame) -> pd.Series:
    """Which rows are of a setting that lost little accuracy, and has no collapsed head."""
    settings = heads.groupby("setting")
    # Rounded, so that the order of a sum cannot decide.
    loss = (reference(heads) - settings[VAL_BALANCED.column].transform("mean")).round(12)
    return (loss <= MOST_LOSS) & ~settings["collapsed"].transform("any")


def _deciding_column(heads: pd.DataFrame, attack: str | None) -> str:
    for quantity in ("accuracy", "mean_distance") if attack else ():
        if (column := Measure(quantity, "val", Threat(str(attack))).column) in heads:
            return column
    return VAL_BALANCED.column


def acting(heads: pd.DataFrame, attack: str | None) -> str | None:
    """`attack`, unless it could not change the validation texts."""
    return None if _deciding_column(heads, attack) == VAL_BALANCED.column else attack


def select(heads: pd.DataFrame, attack: str | None) -> pd.Series:
    """Which rows of `heads` are trained heads of their objective's best qualified setting.

    The best has the highest mean validation accuracy or distance under `attack`, or clean accuracy
    for None. Ties go to clean accuracy, then to the earlier row. A setting cannot win on its lucky
    survivors: one with fewer diverged seeds always comes first.
    """
    criteria = list(dict.fromkeys([_deciding_column(heads, attack), VAL_BALANCED.column]))
    competing = heads[heads["qualified"] | heads["objective"].isin(BASELINES)]
    means = competing.groupby(["objective", "setting"], sort=False)[["failed", *criteria]].mean()
    ranked = means.round(12).sort_values(
        ["failed", *criteria], ascending=[True] + [False] * len(criteria), kind="stable"
    )
    winners = ranked.reset_index().drop_duplicates("objective")["setting"]
    return heads["setting"].isin(winners) & ~heads["failed"]
