"""Robustness against what the attack may spend, for the selected settings."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from svib.evaluation.attack_records import AttackRecords, labels_of, worst_cases
from svib.evaluation.scores import Scores

POINTS = 25
TEXT_COSTS = {"words_changed": "share of words changed", "queries": "queries"}
COLUMNS = ["attack", "x_name", "y_name", "examples", "objective", "x", "mean", "std"]

Curve = tuple[str, str, str, dict[float, pd.DataFrame]]
"""The attack, the names of the two axes, and at each x a grid [heads, examples] of 0 and 1."""


def curves(heads: pd.DataFrame, attacks: list[AttackRecords]) -> pd.DataFrame:
    if not attacks:
        return pd.DataFrame(columns=COLUMNS)
    objective = heads[heads["selected"]].set_index("head")["objective"]
    rows, labels = [], labels_of(pd.concat(a.records[["example", "label"]] for a in attacks))
    for attack, x_name, y_name, grids in _curves(attacks):
        # One set of examples along the curve, or it could rise for no reason.
        shared = sorted(set.intersection(*(set(grid.columns) for grid in grids.values())))
        for x, grid in sorted(grids.items()):
            by_head = Scores(grid[shared], labels=labels).by_head().reindex(objective.index)
            for name, values in by_head.groupby(objective, sort=False):
                rows.append(
                    (attack, x_name, y_name, len(shared), name, x, values.mean(), values.std())
                )
    return pd.DataFrame(rows, columns=COLUMNS)


def _curves(attacks: list[AttackRecords]) -> Iterator[Curve]:
    direct = [attack for attack in attacks if attack.access != "transfer"]
    cases = worst_cases(attacks)
    for norm in ("linf", "l2", "l1", "normalised"):
        bounded = [a for a in direct if a.norm == norm and a.budget < np.inf and not a.targeted]
        lines = {
            "worst case": {case.budget: case.still_correct for case in cases if case.norm == norm}
        }
        for attack in bounded:
            lines.setdefault(attack.family, {})[attack.budget] = attack.still_correct()
        for name, grids in lines.items():
            if len(grids) > (name != "worst case"):
                widest = max(bounded, key=lambda attack: attack.records["example"].nunique())
                clean = widest.still_correct(limit=-1)
                yield name, f"epsilon ({norm})", "accuracy", {0.0: clean} | grids
    for attack in direct:
        if attack.targeted:
            distance = attack.distance_to_target()
            finite = distance.to_numpy()[np.isfinite(distance.to_numpy())]
            grids = {
                x: (distance > x).astype(float).where(distance.notna())
                # Without the farthest point, where one outlier would set the scale.
                for x in _range(pd.Series(finite))[:-1] or [0.0]
            }
            yield attack.name, f"distance ({attack.norm})", "share not yet at the target", grids
        for cost, label in TEXT_COSTS.items():
            if attack.records[cost].notna().any():
                fooled = attack.records["prediction"] != attack.records["label"]
                limits = _range(attack.records[cost][fooled])
                yield (
                    attack.name,
                    label,
                    "accuracy",
                    {x: attack.still_correct(cost, x) for x in limits},
                )


def _range(costs: pd.Series) -> list[float]:
    """From zero to the highest cost, with most points where most costs lie."""
    known = costs.dropna().astype(float)
    return sorted({0.0, *(np.quantile(known, np.linspace(0, 1, POINTS)) if len(known) else ())})
