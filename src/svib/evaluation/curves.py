"""Robustness against what the attack may spend, for the selected settings."""

from collections.abc import Iterator
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from svib.core.records import with_rounding
from svib.evaluation.attack_records import AttackRecords, labels_of, worst_cases
from svib.evaluation.intervals import cell_weights, estimate
from svib.evaluation.selection import in_common
from svib.evaluation.significance import ALPHA

POINTS = 25
TEXT_COSTS = {"words_changed": "share of words changed", "queries": "queries"}
COLUMNS = ["attack", "x_name", "y_name", "examples", "objective", "x", "mean", "std", "low", "high"]
AXES = {"edits": "edited characters", "synonyms": "swapped words"}

Curve = tuple[str, str, str, dict[float, pd.DataFrame]]
"""The attack, the names of the two axes, and at each x a grid [heads, examples] of 0 and 1."""


def curves(
    heads: pd.DataFrame, attacks: list[AttackRecords], groups: pd.Series | None = None
) -> pd.DataFrame:
    """`low` and `high` are a 95% interval over seeds and examples."""
    if not attacks:
        return pd.DataFrame(columns=COLUMNS)
    rows, labels = [], labels_of(pd.concat(a.records[["example", "label"]] for a in attacks))
    for attack, x_name, y_name, grids in _curves(attacks):
        # One set of heads and examples along the curve, or it could rise for no reason.
        is_known = reduce(pd.DataFrame.mul, (grid * 0 + 1 for grid in grids.values()))
        taken = heads.assign(known=heads["head"].map(is_known.max(axis=1)))
        taken = in_common(taken, ["known"]).dropna(subset="known")
        is_known = is_known.loc[taken["head"]].dropna(how="all", axis=1).notna()
        examples = is_known.columns
        units = None if groups is None else groups[examples].to_numpy()
        weights = cell_weights(is_known.to_numpy(), labels[examples].to_numpy())
        for x, grid in sorted(grids.items()):
            values = grid.reindex_like(is_known).to_numpy()
            for name, places in taken.groupby("objective", sort=False).indices.items():
                point = _point(values[places], weights[places], units)
                rows.append((attack, x_name, y_name, len(examples), name, x, *point))
    return pd.DataFrame(rows, columns=COLUMNS)


def _point(values: NDArray[Any], weights: NDArray[Any], groups: Any) -> tuple[float, ...]:
    found, by_seed = estimate(values, weights, groups), np.nansum(values * weights, axis=1)
    # With one seed, or at 0 or 1, only the binomial bound says anything.
    nearer = min(found.mean, 1 - found.mean) * (len(values) == 1)
    half = max(found.exact_bound(ALPHA, nearer), found.half_width(ALPHA) if found.freedom else 0)
    return (
        found.mean,
        pd.Series(by_seed).std(),
        *np.clip([found.mean - half, found.mean + half], 0, 1),
    )


def _curves(attacks: list[AttackRecords]) -> Iterator[Curve]:
    for attack in (attack for attack in attacks if attack.is_distance):
        even = np.linspace(0, attack.budget, POINTS + 1)
        limits = (np.unique(even.round()) if attack.norm in AXES else even).tolist()
        grids = {x: attack.still_correct(limit=with_rounding(x) * (x > 0)) for x in limits}
        yield attack.name, AXES.get(attack.norm, f"epsilon ({attack.norm})"), "accuracy", grids
    direct = [attack for attack in attacks if attack.access not in ("transfer", "distance")]
    cases = [case for case in worst_cases(attacks) if not case.dealt]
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
