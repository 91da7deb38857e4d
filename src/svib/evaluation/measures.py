"""What is measured of a head. A column's name is made from a measure, and says no more."""

import re
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from svib.core.section import number

CALIBRATION_BINS = 15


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


class Margin(NamedTuple):
    """The largest difference that does not matter. A relative one is a share of the mean that
    is compared against."""

    size: float
    is_relative: bool = False


POINT, TENTH = Margin(0.01), Margin(0.1, True)


class Quantity(NamedTuple):
    """`statistic` makes one number of each head's values, [heads, examples], given the examples'
    weights. A `unit` of None is that of the threat model."""

    label: str
    unit: str | None = "share"
    higher_is_better: bool = True
    statistic: Callable[[NDArray[Any], NDArray[Any]], NDArray[Any]] = mean
    margin: Margin | None = POINT


QUANTITIES = {
    "accuracy": Quantity("accuracy"),
    "balanced_accuracy": Quantity("balanced accuracy"),
    "log_likelihood": Quantity("log likelihood", "nats", margin=Margin(0.02)),
    "calibration_error": Quantity(
        "calibration error", "share", False, calibration_error, Margin(0.02)
    ),
    "retained": Quantity("retained"),
    "success": Quantity("success", higher_is_better=False),
    "mean_distance": Quantity("mean distance", None, margin=TENTH),
    "distance": Quantity("median distance", None, statistic=median, margin=TENTH),
    "queries": Quantity("queries", "queries", margin=None),
}


@dataclass(frozen=True)
class Threat:
    """`name` is a variant of the attack `family`, or else a worst case. A `budget` of None is
    unbounded. If the examples were `dealt`, each head met only those of its seed."""

    name: str
    norm: str = ""
    budget: float | None = None
    family: str | None = None
    targeted: bool = False
    transferred: bool = False
    dealt: bool = False

    @property
    def label(self) -> str:
        name = self.name if self.family else f"worst case, {self.name.removeprefix('worst_')}"
        if self.budget and len(written := number(self.budget)) > 12:  # As typed, such as 4/255.
            levels = f"{255 * self.budget:g}"
            name = (
                name.replace(written, f"{levels}/255")
                if float(levels) / 255 == self.budget
                else name
            )
        return name.replace("_", " ")


@dataclass(frozen=True)
class Measure:
    """One of `QUANTITIES`, on a split, under a threat or clean."""

    quantity: str = "accuracy"
    split: str = "test"
    threat: Threat | None = None

    @property
    def higher_is_better(self) -> bool:
        return QUANTITIES[self.quantity].higher_is_better

    @property
    def unit(self) -> str:
        return QUANTITIES[self.quantity].unit or (self.threat.norm if self.threat else "")

    @property
    def label(self) -> str:
        subject = self.threat.label if self.threat else self.split.replace("test", "clean")
        unit = [self.unit] * (self.unit not in ("share", "", self.quantity))
        notes = ", ".join(unit + ["lower is better"] * (not self.higher_is_better))
        return f"{subject} {QUANTITIES[self.quantity].label}" + f" ({notes})" * bool(notes)

    @property
    def is_accuracy(self) -> bool:
        return self.quantity in ("accuracy", "balanced_accuracy")

    @property
    def is_mean_distance(self) -> bool:
        return self.quantity == "mean_distance"

    @property
    def is_dealt(self) -> bool:
        return self.threat is not None and self.threat.dealt

    @property
    def is_worst_case(self) -> bool:
        return self.threat is not None and self.threat.family is None

    @property
    def is_tested(self) -> bool:
        """Validation measures chose the settings, and transfer only feeds the worst case."""
        return self.split != "val" and not (self.threat and self.threat.transferred)

    @property
    def is_reported(self) -> bool:
        return self.is_tested and self.quantity != "queries"

    @property
    def column(self) -> str:
        """Of `heads.csv`, as the next three are."""
        return f"{self._subject}_{self.quantity}"

    @property
    def count_column(self) -> str:
        """Its denominator."""
        is_of_all = self.is_accuracy or self.is_mean_distance or not self.threat
        return self._subject + ("_n" if is_of_all else "_attacked_n")

    @property
    def baseline_column(self) -> str | None:
        """Clean accuracy on the examples that were attacked."""
        has_one = self.threat and self.is_accuracy and self.is_tested
        return f"{self._subject}_clean" if has_one else None

    @property
    def guessing_column(self) -> str | None:
        """What always naming the largest class scores. It is there if the classes are unequal."""
        balanced = "_balanced" * (self.quantity == "balanced_accuracy")
        return f"{self._subject}{balanced}_guessing" if self.is_accuracy else None

    @property
    def _subject(self) -> str:
        if self.threat is None:
            return self.split
        return self.threat.name if self.split == "test" else f"{self.split}_{self.threat.name}"


ACCURACY, SHIFTED_ACCURACY = Measure(), Measure(split="shifted")
BALANCED, VAL_BALANCED = Measure("balanced_accuracy"), Measure("balanced_accuracy", "val")
CLEAN = (ACCURACY, SHIFTED_ACCURACY)


def headline(measures: Iterable[Measure]) -> list[Measure]:
    """Each worst case, and what the first variant of each attack aims at."""
    found, first = [], dict[str | None, Threat]()
    for measure in measures:
        if (threat := measure.threat) and measure.is_reported:
            is_aim = not (threat.targeted and measure.is_accuracy)
            is_first = first.setdefault(threat.family, threat) == threat
            found += [measure] * (measure.is_worst_case or (is_first and is_aim))
    return found


def as_rows(measures: Iterable[Measure]) -> list[dict[str, Any]]:
    """For `measures.json`."""
    return [
        {"column": m.column, **asdict(m), "unit": m.unit, "higher_is_better": m.higher_is_better}
        for m in measures
    ]


def from_rows(rows: Iterable[dict[str, Any]]) -> list[Measure]:
    return [Measure(r["quantity"], r["split"], r["threat"] and Threat(**r["threat"])) for r in rows]


def from_old_columns(columns: Iterable[str]) -> list[Measure]:
    """Reports up to 0.5.0 have no `measures.json`. This gives their reported measures."""
    found, earlier = [], [name for name in QUANTITIES if name != "mean_distance"]
    for column in columns:
        if match := re.fullmatch(f"(?!val_)(.+?)_({'|'.join(earlier)})", column):
            subject, quantity = match.groups()
            threat = Threat(subject, family=subject, transferred=subject.endswith("_transfer"))
            is_clean = subject in ("test", "shifted")
            found += [Measure(quantity, subject) if is_clean else Measure(quantity, threat=threat)]
    return [measure for measure in found if measure.is_reported]
