"""Whether two runs of a task differ by more than their seeds do."""

import math
from collections.abc import Iterator, Mapping, Sequence
from types import MappingProxyType
from typing import Any, NamedTuple

import pandas as pd

from svib.evaluation import changes
from svib.evaluation.measures import QUANTITIES, TENTH, Margin, Measure
from svib.evaluation.scores import Scores
from svib.evaluation.selection import looks_of, under_test
from svib.evaluation.significance import ALPHA, exact_p, holm

COLUMNS = [
    *("metric", "objective", "setting_a", "setting_b", "mean_a", "mean_b", "difference"),
    *("std_a", "std_b", "seeds_a", "seeds_b", "examples_a", "examples_b", "p", "p_holm", "verdict"),
    *("unit", "better", *changes.COLUMNS),
]


class Records(NamedTuple):
    """What a run measured on each example, by column, if its records are at hand."""

    measured: Mapping[str, Scores] = MappingProxyType({})
    groups: pd.Series | None = None


def compare_runs(
    a: pd.DataFrame,
    b: pd.DataFrame,
    measures: Sequence[Measure],
    records: Sequence[Records] = (Records(), Records()),
    margins: Mapping[str, Margin] = MappingProxyType({}),
) -> pd.DataFrame:
    """From two `heads.csv`, a two-sided test for each of `measures` and objective that both have.

    It is over the seeds of each run's own selected setting. A measure's tests are one family.
    The `outcome` is of `b` against `a`.
    """
    table = pd.DataFrame(_rows(a, b, measures, records, margins), columns=COLUMNS)
    for _, rows in table.groupby("metric"):
        table.loc[rows.index, "p_holm"] = holm(rows["p"].to_numpy())
        for row in rows.itertuples():
            smallest = 2 * len(rows) / math.comb(row.seeds_a + row.seeds_b, row.seeds_a)
            if table.at[row.Index, "p_holm"] < ALPHA:
                table.at[row.Index, "verdict"] = "beyond seed noise"
            elif row.verdict != "identical" and smallest >= ALPHA:
                table.at[row.Index, "verdict"] = "too few seeds"
    return table.assign(better=table["better"].where(table["verdict"] == "beyond seed noise", ""))


def _rows(
    a: pd.DataFrame,
    b: pd.DataFrame,
    measures: Sequence[Measure],
    records: Sequence[Records],
    margins: Mapping[str, Margin],
) -> Iterator[dict[str, Any]]:
    # `pretrained` has no seeds, and so no noise to measure against.
    selected = [under_test(heads).dropna(subset="seed") for heads in (a, b)]
    for measure in (m for m in measures if m.column in a and m.column in b):
        metric = measure.column
        for objective in selected[0]["objective"].unique():
            sides = [s[(s["objective"] == objective) & s[metric].notna()] for s in selected]
            if any(side.empty for side in sides):
                continue
            # A later look brings other examples.
            if all(looks_of(side).any() for side in sides):
                shared = set(sides[0]["seed"]) & set(sides[1]["seed"])
                sides = [side[side["seed"].isin(shared or side["seed"])] for side in sides]
            row: dict[str, Any] = {"metric": metric, "objective": objective, "unit": measure.unit}
            for name, side in zip("ab", sides, strict=True):
                values = side[metric]
                row |= {
                    f"setting_{name}": side["setting"].iloc[0],
                    f"mean_{name}": float(values.mean()),
                    f"std_{name}": values.std() if values.abs().max() < math.inf else math.nan,
                    f"seeds_{name}": len(side),
                    f"examples_{name}": int(side[measure.count_column].max()),
                }
            left, right = (side[metric].tolist() for side in sides)
            difference = 0.0 if left == right else row["mean_b"] - row["mean_a"]
            gain = difference if measure.higher_is_better else -difference
            tried = math.prod(t["setting"][t["objective"] == objective].nunique() for t in (a, b))
            margin = margins.get(metric) or QUANTITIES[measure.quantity].margin or TENTH
            scores = [each.measured.get(metric) for each in records]
            row |= changes.change(measure, margin, sides, tried, scores, records[1].groups)
            yield row | {
                "difference": difference,
                "better": "B" if gain > 0 else "A",
                "p": min(1.0, 2 * exact_p(left, right), 2 * exact_p(right, left)),
                "verdict": "identical" if left == right else "within seed noise",
            }
