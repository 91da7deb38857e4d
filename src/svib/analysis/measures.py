"""Each head's numbers, derived from per-example records, with their denominators."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from svib.analysis.outcomes import Outcome, outcomes, worst_cases

CALIBRATION_BINS = 15
SHIFTED_ACCURACY = "shifted_accuracy"
# The accuracies without an attack.
CLEAN = ("test_accuracy", SHIFTED_ACCURACY)


def mean(values: NDArray[Any]) -> NDArray[Any]:
    return np.asarray(np.nanmean(values, axis=1))


def median(values: NDArray[Any]) -> NDArray[Any]:
    return np.asarray(np.nanmedian(values, axis=1))


def calibration_error(signed: NDArray[Any]) -> NDArray[Any]:
    """Expected calibration error, from confidences that are negative where the head is wrong."""
    confidence = np.abs(signed)
    bins = np.minimum((confidence * CALIBRATION_BINS).astype(int), CALIBRATION_BINS - 1)
    gaps = map(np.bincount, bins, confidence - (signed > 0), strict=True)
    return np.array([np.abs(gap).sum() / signed.shape[1] for gap in gaps])


@dataclass(frozen=True, eq=False)
class Measure:
    """`values` is [heads, examples], and `statistic` makes one number of each head's row."""

    values: pd.DataFrame
    statistic: Callable[[NDArray[Any]], NDArray[Any]] = mean

    def of(self, values: NDArray[Any]) -> NDArray[Any]:
        # A head that is wrong on every example has nothing to attack, and its number is missing.
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
            return self.statistic(values)

    def by_head(self) -> pd.Series:
        return pd.Series(self.of(self.values.to_numpy()), self.values.index)


def accuracy_column(attack: str | None, split: str) -> str:
    """The column of `heads.csv` for accuracy on `split`: under `attack`, or clean for None."""
    if attack is None:
        return f"{split}_accuracy"
    return f"{attack}_accuracy" if split == "test" else f"{split}_{attack}_accuracy"


def count_column(measure: str) -> str:
    """The column of `heads.csv` that holds the measure's denominator."""
    if measure.startswith("test_"):
        return "test_n"
    attack, _, kind = measure.rpartition("_")
    return f"{attack}_n" if kind == "accuracy" else f"{attack}_attacked_n"


def baseline_column(measure: str) -> str:
    """The column of `heads.csv` for clean accuracy on the examples of an attack's accuracy."""
    return measure.removesuffix("_accuracy") + "_clean"


def measures(predictions: pd.DataFrame, attacks: pd.DataFrame | None = None) -> dict[str, Measure]:
    """Every measure, by its column of `heads.csv`."""
    right = (predictions["prediction"] == predictions["label"]).astype(float)
    predictions = predictions.assign(
        right=right, signed=predictions["confidence"] * (2 * right - 1)
    )

    def clean(split: str, column: str) -> pd.DataFrame:
        rows = predictions[predictions["split"] == split]
        return rows.pivot(index="head", columns="example", values=column).astype(float)

    found = {
        "val_accuracy": Measure(clean("val", "right")),
        "test_accuracy": Measure(clean("test", "right")),
        "test_log_likelihood": Measure(clean("test", "log_likelihood")),
        "test_calibration_error": Measure(clean("test", "signed"), calibration_error),
    }
    if not (shifted := clean("shifted", "right")).empty:
        found[SHIFTED_ACCURACY] = Measure(shifted)
    if attacks is not None:
        on_test = outcomes(attacks, "test")
        for worst in worst_cases(on_test):
            found[accuracy_column(worst.name, "test")] = Measure(worst.standing)
        for attack in on_test:
            found |= _under(attack)
        for attack in outcomes(attacks, "val"):
            found[accuracy_column(attack.name, "val")] = Measure(attack.standing())
    return found


def _under(attack: Outcome) -> dict[str, Measure]:
    found = {"accuracy": Measure(attack.standing())}
    if attack.targeted:
        distance = attack.distance_to_target()
        found["success"] = Measure(np.isfinite(distance).astype(float).where(distance.notna()))
        found["distance"] = Measure(distance, median)
    if attack.norm == "normalised":  # The paper leaves out what a head had wrong.
        found["retained"] = Measure(attack.standing().where(attack.standing(limit=-1) == 1))
    if attack.records["queries"].notna().any():
        found["queries"] = Measure(attack.grid(attack.records["queries"]))
    return {f"{attack.name}_{kind}": measure for kind, measure in found.items()}


def average(parts: Sequence[Measure]) -> Measure:
    """Accuracy averaged over several budgets, on the heads and examples that all of them have."""
    total = sum((part.values for part in parts[1:]), parts[0].values)
    return Measure(total.dropna(how="all").dropna(axis=1) / len(parts))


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
        on_test = name not in CLEAN and not name.startswith("val_")
        if on_test and name.endswith("_accuracy") and not name.endswith("_transfer_accuracy"):
            same = right.reindex_like(measure.values).where(measure.values.notna())
            columns[baseline_column(name)] = same.mean(axis=1)
    return pd.DataFrame(columns)
