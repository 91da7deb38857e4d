"""Each head's value of each measure, from per-example records."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from svib.evaluation.attack_records import AttackRecords, by_attack, capped, labels_of, worst_cases
from svib.evaluation.intervals import cell_weights
from svib.evaluation.measures import (
    ACCURACY,
    BALANCED,
    QUANTITIES,
    SHIFTED_ACCURACY,
    VAL_BALANCED,
    Measure,
)

# Classes are unequal if the largest is so many times the smallest, and one example more.
UNEQUAL = 1.1


@dataclass(frozen=True, eq=False)
class Scores:
    """`values` is [heads, examples]. With `labels`, by example, each class weighs the same."""

    values: pd.DataFrame
    measure: Measure = ACCURACY
    labels: pd.Series | None = None

    @property
    def classes(self) -> NDArray[Any] | None:
        """Of the columns of `values`."""
        return None if self.labels is None else self.labels[self.values.columns].to_numpy()

    @cached_property
    def weights(self) -> NDArray[Any]:
        if self.labels is None or self.values.empty:
            return np.ones(self.values.shape[1])
        labels = self.labels[self.values.columns]
        sizes = labels.map(labels.value_counts())
        return np.asarray(sizes.max() / sizes, float)

    def of(self, values: NDArray[Any], weights: NDArray[Any]) -> NDArray[Any]:
        # A head that is wrong on every example has nothing to attack, and its number is missing.
        with np.errstate(invalid="ignore"):
            return QUANTITIES[self.measure.quantity].statistic(values, weights)

    def by_head(self) -> pd.Series:
        if self.measure.is_dealt:
            weights = cell_weights(self.values.notna().to_numpy(), self.classes)
            return (self.values * weights).sum(axis=1, min_count=1)
        return pd.Series(self.of(self.values.to_numpy(), self.weights), self.values.index)


def scores_of(predictions: pd.DataFrame, attacks: pd.DataFrame | None = None) -> dict[str, Scores]:
    """Of every measure, by its column of `heads.csv`."""
    right = (predictions["prediction"] == predictions["label"]).astype(float)
    signed = predictions["confidence"] * (2 * right - 1)
    predictions = predictions.assign(right=right, signed=signed)

    def clean(split: str, column: str) -> pd.DataFrame:
        rows = predictions[predictions["split"] == split]
        return rows.pivot(index="head", columns="example", values=column).astype(float)

    labels, val, test = labels_of(predictions), clean("val", "right"), clean("test", "right")
    found = [
        Scores(val, Measure(split="val")),
        Scores(val, VAL_BALANCED, labels),
        Scores(test, ACCURACY),
        Scores(test, BALANCED, labels),
        Scores(clean("test", "log_likelihood"), Measure("log_likelihood")),
        Scores(clean("test", "signed"), Measure("calibration_error")),
    ]
    if not (shifted := clean("shifted", "right")).empty:
        found.append(Scores(shifted, SHIFTED_ACCURACY))
    if attacks is not None:
        on_test = by_attack(attacks, "test")
        for case in worst_cases(on_test):
            found.append(Scores(case.still_correct, Measure(threat=case.threat), labels))
        found += chain.from_iterable(map(_under, on_test))
        for attack in by_attack(attacks, "val"):
            first = next(_under(attack))
            found.append(replace(first, measure=replace(first.measure, split="val")))
    return {scores.measure.column: scores for scores in found}


def _under(attack: AttackRecords) -> Iterator[Scores]:
    def scores(quantity: str, values: pd.DataFrame, labels: pd.Series | None = None) -> Scores:
        return Scores(values, Measure(quantity, threat=attack.threat), labels)

    if attack.is_distance:
        yield scores("mean_distance", attack.grid(capped(attack.records)), attack.labels)
        return
    correct = attack.still_correct()
    yield scores("accuracy", correct, attack.labels)
    if attack.targeted:
        distance = attack.distance_to_target()
        reached = np.isfinite(distance).astype(float).where(distance.notna())
        yield scores("success", reached, attack.labels)
        yield scores("distance", distance, attack.labels)
    if attack.norm == "normalised":  # The paper leaves out what a head had wrong.
        yield scores("retained", correct.where(attack.still_correct(limit=-1) == 1))
    if attack.records["queries"].notna().any():
        yield scores("queries", attack.grid(attack.records["queries"]))


def head_table(index: pd.DataFrame, measured: dict[str, Scores]) -> pd.DataFrame:
    """`index` with a column for each measure. A head without records gets empty cells."""
    columns = {}
    for name, scores in measured.items():
        columns[name] = scores.by_head()
        columns[scores.measure.count_column] = scores.values.count(axis=1).astype("Int64")
    return index.join(pd.DataFrame(columns), on="head")


def baselines(measured: dict[str, Scores]) -> pd.DataFrame:
    """By head. An attack takes only some examples, which may be easier or harder than the rest."""
    right, columns = measured[ACCURACY.column].values, {}
    for scores in measured.values():
        if column := scores.measure.baseline_column:
            same = right.reindex_like(scores.values).where(scores.values.notna())
            columns[column] = replace(scores, values=same).by_head()
    return pd.DataFrame(columns)


def guessing(measured: dict[str, Scores], predictions: pd.DataFrame) -> dict[str, float]:
    """By column, for each accuracy. Nothing if the classes of the tested splits are equal."""
    tested = predictions[predictions["split"] != "val"].drop_duplicates("example")
    sizes = tested.value_counts(["split", "label"]).groupby("split")
    if not (sizes.max() > UNEQUAL * sizes.min() + 1).any():
        return {}
    labels, found = labels_of(predictions), {}
    for scores in measured.values():
        if (column := scores.measure.guessing_column) and not scores.values.empty:
            by_class = np.bincount(labels[scores.values.columns], scores.weights)
            found[column] = float(by_class.max() / by_class.sum())
    return found
