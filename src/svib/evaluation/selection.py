"""Choosing each objective's setting on validation data.

A head that always names one class is right on that class under any attack. So classes weigh
equally, and only settings that classify about as well as MLE compete.
"""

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
    """The columns `selected`, `qualified` and `collapsed` for the rows of `heads`."""
    heads = heads.assign(collapsed=heads["head"].isin(collapsed(predictions)))
    heads["qualified"] = qualified(heads)
    return heads.assign(selected=select(heads, attack))[["selected", "qualified", "collapsed"]]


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


def _deciding_column(attack: str | None) -> str:
    return (Measure("accuracy", "val", Threat(attack)) if attack else VAL_BALANCED).column


def acting(heads: pd.DataFrame, attack: str | None) -> str | None:
    """`attack`, unless it could not change the validation texts."""
    return attack if _deciding_column(attack) in heads else None


def select(heads: pd.DataFrame, attack: str | None) -> pd.Series:
    """Which rows of `heads` are trained heads of their objective's best qualified setting.

    The best has the highest mean validation accuracy under `attack`, or clean for None. Ties go
    to clean validation accuracy, then to the earlier row. A setting cannot win on its lucky
    survivors: one with fewer diverged seeds always comes first.
    """
    criteria = list(dict.fromkeys([_deciding_column(acting(heads, attack)), VAL_BALANCED.column]))
    competing = heads[heads["qualified"] | heads["objective"].isin(BASELINES)]
    means = competing.groupby(["objective", "setting"], sort=False)[["failed", *criteria]].mean()
    ranked = means.round(12).sort_values(
        ["failed", *criteria], ascending=[True] + [False] * len(criteria), kind="stable"
    )
    winners = ranked.reset_index().drop_duplicates("objective")["setting"]
    return heads["setting"].isin(winners) & ~heads["failed"]
