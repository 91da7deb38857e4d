"""Each head's numbers, derived from per-example records, with their denominators."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from svib.analysis.outcomes import Outcome, labels_of, outcomes, worst_cases

CALIBRATION_BINS = 15
SHIFTED_ACCURACY = "shifted_accuracy"
# The accuracies without an attack, over examples and over classes.
CLEAN = ("test_accuracy", SHIFTED_ACCURACY)
BALANCED, VAL_BALANCED = "test_balanced_accuracy", "val_balanced_accuracy"
# Classes are unequal if the largest is so many times the smallest, and one example more.
UNEQUAL = 1.1


def mean(values: NDArray[Any], weights: NDArray[Any]) -> NDArray[Any]:
    return np.asarray(np.nansum(values * weights, axis=1) / (~np.isnan(values) * weights).sum(1))


def median(values: NDArray[Any], weights: NDArray[Any]) -> NDArray[Any]:
    """Between two values that part the weight evenly, it is their mean."""
    order = np.argsort(values, axis=1)
    ordered = np.take_along_axis(values, order, 1)
    below = (~np.isnan(ordered) * weights[order]).cumsum(1)
    excess = (2 * below - below[:, -1:]).round(9)
    low, high = (ordered[range(len(values)), side.argmax(1)] for side in (excess >= 0, excess > 0))
    return np.asarray((low + high) / 2)


def calibration_error(signed: NDArray[Any], weights: NDArray[Any]) -> NDArray[Any]:
    """Expected calibration error, from confidences that are negative where the head is wrong."""
    confidence = np.abs(signed)
    bins = np.minimum((confidence * CALIBRATION_BINS).astype(int), CALIBRATION_BINS - 1)
    gaps = map(np.bincount, bins, (confidence - (signed > 0)) * weights, strict=True)
    return np.array([np.abs(gap).sum() / weights.sum() for gap in gaps])


@dataclass(frozen=True, eq=False)
class Measure:
    """`values` is [heads, examples], and `statistic` makes one number of each head's row. With
    `labels`, by example, each class weighs the same in it."""

    values: pd.DataFrame
    statistic: Callable[[NDArray[Any], NDArray[Any]], NDArray[Any]] = mean
    labels: pd.Series | None = None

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
            return self.statistic(values, weights)

    def by_head(self) -> pd.Series:
        return pd.Series(self.of(self.values.to_numpy(), self.weights), self.values.index)


def accuracy_column(attack: str | None, split: str) -> str:
    """The column of `heads.csv` for accuracy on `split`: under `attack`, or clean for None.
    Each class weighs the same in it."""
    if attack is None:
        return f"{split}_balanced_accuracy"
    return f"{attack}_accuracy" if split == "test" else f"{split}_{attack}_accuracy"


def count_column(measure: str) -> str:
    """The column of `heads.csv` that holds the measure's denominator."""
    if measure.startswith("test_"):
        return "test_n"
    if measure == VAL_BALANCED:
        return "val_n"
    attack, _, kind = measure.rpartition("_")
    return f"{attack}_n" if kind == "accuracy" else f"{attack}_attacked_n"


def baseline_column(measure: str) -> str:
    """The column of `heads.csv` for clean accuracy on the examples of an attack's accuracy."""
    return measure.removesuffix("_accuracy") + "_clean"


def guessing_column(measure: str) -> str:
    """The column of `heads.csv` for what always naming the largest class scores in an accuracy."""
    return measure.removesuffix("_accuracy") + "_guessing"


def measures(predictions: pd.DataFrame, attacks: pd.DataFrame | None = None) -> dict[str, Measure]:
    """Every measure, by its column of `heads.csv`."""
    right = (predictions["prediction"] == predictions["label"]).astype(float)
    predictions = predictions.assign(
        right=right, signed=predictions["confidence"] * (2 * right - 1)
    )

    def clean(split: str, column: str) -> pd.DataFrame:
        rows = predictions[predictions["split"] == split]
        return rows.pivot(index="head", columns="example", values=column).astype(float)

    labels, val, test = labels_of(predictions), clean("val", "right"), clean("test", "right")
    found = {
        "val_accuracy": Measure(val),
        VAL_BALANCED: Measure(val, labels=labels),
        "test_accuracy": Measure(test),
        BALANCED: Measure(test, labels=labels),
        "test_log_likelihood": Measure(clean("test", "log_likelihood")),
        "test_calibration_error": Measure(clean("test", "signed"), calibration_error),
    }
    if not (shifted := clean("shifted", "right")).empty:
        found[SHIFTED_ACCURACY] = Measure(shifted)
    if attacks is not None:
        on_test = outcomes(attacks, "test")
        for worst in worst_cases(on_test):
            found[accuracy_column(worst.name, "test")] = Measure(worst.standing, labels=labels)
        for attack in on_test:
            found |= _under(attack)
        for attack in outcomes(attacks, "val"):
            found[accuracy_column(attack.name, "val")] = Measure(attack.standing(), labels=labels)
    return found


def _under(attack: Outcome) -> dict[str, Measure]:
    found = {"accuracy": Measure(attack.standing(), labels=attack.labels)}
    if attack.targeted:
        distance = attack.distance_to_target()
        reached = np.isfinite(distance).astype(float).where(distance.notna())
        found["success"] = Measure(reached, labels=attack.labels)
        found["distance"] = Measure(distance, median, attack.labels)
    if attack.norm == "normalised":  # The paper leaves out what a head had wrong.
        found["retained"] = Measure(attack.standing().where(attack.standing(limit=-1) == 1))
    if attack.records["queries"].notna().any():
        found["queries"] = Measure(attack.grid(attack.records["queries"]))
    return {f"{attack.name}_{kind}": measure for kind, measure in found.items()}


def average(parts: Sequence[Measure]) -> Measure:
    """Accuracy averaged over several budgets, on the heads and examples that all of them have."""
    total = sum((part.values for part in parts[1:]), parts[0].values)
    return replace(parts[0], values=total.dropna(how="all").dropna(axis=1) / len(parts))


def head_table(index: pd.DataFrame, measured: dict[str, Measure]) -> pd.DataFrame:
    """`index` with a column for each measure. A head without records gets empty cells."""
    columns = {}
    for name, measure in measured.items():
        columns[name] = measure.by_head()
        columns[count_column(name)] = measure.values.count(axis=1).astype("Int64")
    return index.join(pd.DataFrame(columns), on="head")


def baselines(measured: dict[str, Measure]) -> pd.DataFrame:
    """By head. An attack takes only some examples, which may be easier or harder than the rest."""
    right, columns = measured["test_accuracy"].values, {}
    for name, measure in measured.items():
        on_test = name not in (*CLEAN, BALANCED) and not name.startswith("val_")
        if on_test and name.endswith("_accuracy") and not name.endswith("_transfer_accuracy"):
            same = right.reindex_like(measure.values).where(measure.values.notna())
            columns[baseline_column(name)] = replace(measure, values=same).by_head()
    return pd.DataFrame(columns)


def guessing(measured: dict[str, Measure], predictions: pd.DataFrame) -> dict[str, float]:
    """By column, for each accuracy. Nothing if the classes of the tested splits are equal."""
    tested = predictions[predictions["split"] != "val"].drop_duplicates("example")
    sizes = tested.value_counts(["split", "label"]).groupby("split")
    if not (sizes.max() > UNEQUAL * sizes.min() + 1).any():
        return {}
    labels, scores = labels_of(predictions), {}
    for name, measure in measured.items():
        if name.endswith("_accuracy") and not measure.values.empty:
            by_class = np.bincount(labels[measure.values.columns], measure.weights)
            scores[guessing_column(name)] = float(by_class.max() / by_class.sum())
    return scores
