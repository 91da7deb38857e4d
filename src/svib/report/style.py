"""How objectives and measures are named and coloured, the same in every figure and table."""

import math
import re
from collections.abc import Iterable, Iterator
from itertools import cycle

import pandas as pd

from svib.analysis.measures import BALANCED, baseline_column, count_column, guessing_column
from svib.config.section import number
from svib.heads.index import knobs_of
from svib.heads.objectives import OBJECTIVES, objective_label
from svib.layout import PRETRAINED


class Palette(dict[str, str]):
    """The user's own objectives take the spare values in turn, in the order of the heads."""

    def __init__(self, values: Iterable[str], spare: Iterable[str]) -> None:
        super().__init__(zip([PRETRAINED, *OBJECTIVES], values, strict=True))
        self._spare = cycle(spare)

    def __missing__(self, objective: str) -> str:
        return self.setdefault(objective, next(self._spare))


# Okabe and Ito's palette, which colour-blind readers can tell apart, and then Paul Tol's.
COLOURS = Palette(
    ("#888888", "#000000", "#0072B2", "#009E73", "#D55E00", "#CC79A7", "#E69F00", "#56B4E9"),
    ("#882255", "#999933", "#332288", "#44AA99"),
)
MARKERS = Palette("Xso^DvP*", "<>ph")
SYMBOLS = {"beta": "β", "lambda": "λ", "rho": "ρ"}  # noqa: RUF001


def symbol(knob: str) -> str:
    return SYMBOLS.get(knob, knob)


def setting_label(heads: pd.DataFrame) -> str:
    """From one setting's rows of `heads.csv`."""
    knobs = (f"{symbol(knob)} {number(heads[knob].iloc[0])}" for knob in knobs_of(heads))
    return ", ".join([objective_label(heads["objective"].iloc[0]), *knobs])


def measure_label(measure: str) -> str:
    if measure in ("test_log_likelihood", "test_calibration_error", BALANCED):
        return measure.replace("test", "clean").replace("_", " ")
    attack, _, kind = measure.rpartition("_")
    attack = re.sub(r"\d\.\d{12,}", _as_typed, attack)
    subject = "clean" if attack == "test" else attack.replace("worst_", "worst case, ", 1)
    return f"{subject.replace('_', ' ')} {'median distance' if kind == 'distance' else kind}"


def _as_typed(match: re.Match[str]) -> str:
    levels = 255 * float(match[0])
    return f"{levels:g}/255" if float(f"{levels:g}") / 255 == float(match[0]) else match[0]


def example_count(heads: pd.DataFrame, measure: str) -> str:
    """The measure's denominator, as a range where it differs between heads."""
    counts = heads[count_column(measure)].dropna()
    return "-".join(dict.fromkeys(f"{n:,.0f}" for n in (counts.min(), counts.max())))


def with_baselines(heads: pd.DataFrame, measures: list[str]) -> Iterator[tuple[str, str, str]]:
    """A label, a count and a column for each measure. Before those on other examples than the
    last comes clean accuracy on them, which is what they have fallen from."""
    shown = example_count(heads, "test_accuracy")
    for measure in measures:
        count, baseline = example_count(heads, measure), baseline_column(measure)
        if baseline in heads and count != shown:
            yield f"clean, on these {count}", (shown := count), baseline
        yield measure_label(measure), count, measure


def guess(heads: pd.DataFrame, column: str) -> str:
    """What guessing scores in a measure, or in the clean accuracy on its examples."""
    name = guessing_column(column.removesuffix("_clean"))
    return f"{heads[name].max():.3f}" if name in heads else "-"


def about_guessing(heads: pd.DataFrame) -> str:
    """Empty if the classes are equal."""
    if guessing_column(BALANCED) not in heads:
        return ""
    return (
        f"The classes are unequal: guessing the largest scores {guess(heads, 'test_accuracy')} in "
        f"clean accuracy, and {guess(heads, BALANCED)} in balanced accuracy. Under attack, too, "
        "each class weighs the same."
    )


def mean_and_deviation(values: pd.Series, sign: str = "±") -> str:
    if (values := values.dropna()).empty:
        return "-"
    if math.isinf(values.mean()):
        return "unbounded"
    return f"{values.mean():.3f}" + (f" {sign} {values.std():.3f}" if len(values) > 1 else "")
