"""Choosing each objective's setting on validation data."""

import pandas as pd

from svib.analysis.measures import accuracy_column


def select(heads: pd.DataFrame, attack: str | None) -> pd.Series:
    """Which rows of `heads` are sound heads of their objective's best setting.

    The best has the highest mean validation accuracy under `attack`, or clean for None. Ties go
    to clean validation accuracy, then to the earlier row. A setting cannot win on its lucky
    survivors: one with fewer diverged seeds always comes first.
    """
    criteria = list(dict.fromkeys([accuracy_column(attack, "val"), accuracy_column(None, "val")]))
    means = heads.groupby(["objective", "setting"], sort=False)[["failed", *criteria]].mean()
    # Rounded, so that the order of a sum cannot break a tie.
    ranked = means.round(12).sort_values(
        ["failed", *criteria], ascending=[True] + [False] * len(criteria), kind="stable"
    )
    winners = ranked.reset_index().drop_duplicates("objective")["setting"]
    return heads["setting"].isin(winners) & ~heads["failed"]
