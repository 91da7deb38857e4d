"""How settings and numbers are written, the same in every figure and table."""

import math
from collections.abc import Iterator

import pandas as pd

from svib.core.section import number
from svib.evaluation.measures import ACCURACY, BALANCED, Measure
from svib.objectives.index import knobs_of
from svib.objectives.looks import objective_label

SYMBOLS = {"beta": "β", "lambda": "λ", "rho": "ρ"}  # noqa: RUF001


def symbol(knob: str) -> str:
    return SYMBOLS.get(knob, knob)


def setting_label(heads: pd.DataFrame) -> str:
    """From one setting's rows of `heads.csv`."""
    knobs = (f"{symbol(knob)} {number(heads[knob].iloc[0])}" for knob in knobs_of(heads))
    return ", ".join([objective_label(heads["objective"].iloc[0]), *knobs])


def example_count(heads: pd.DataFrame, measure: Measure) -> str:
    """The measure's denominator, as a range where it differs between heads."""
    counts = heads[measure.count_column].dropna()
    span = "-".join(dict.fromkeys(f"{n:,.0f}" for n in (counts.min(), counts.max())))
    return span + " a seed" * measure.is_dealt


def with_baselines(heads: pd.DataFrame, measures: list[Measure]) -> Iterator[tuple[str, ...]]:
    """A label, a count, a column and what guessing scores, for each measure. Before those on other
    examples than the last comes clean accuracy on them, which is what they have fallen from."""
    shown = example_count(heads, ACCURACY)
    for measure in measures:
        count, guessed = example_count(heads, measure), guess(heads, measure)
        if (baseline := measure.baseline_column) and count != shown:
            yield f"clean, on these {count}", (shown := count), baseline, guessed
        yield measure.label, count, measure.column, guessed


def guess(heads: pd.DataFrame, measure: Measure) -> str:
    column = measure.guessing_column
    return f"{heads[column].max():.3f}" if column in heads else "-"


def about_guessing(heads: pd.DataFrame) -> str:
    """Empty if the classes are equal."""
    if BALANCED.guessing_column not in heads:
        return ""
    return (
        f"The classes are unequal: guessing the largest scores {guess(heads, ACCURACY)} in "
        f"clean accuracy, and {guess(heads, BALANCED)} in balanced accuracy. Under attack, too, "
        "each class weighs the same."
    )


def mean_and_deviation(values: pd.Series, sign: str = "±", is_distance: bool = False) -> str:
    if (values := values.dropna()).empty:
        return "-"
    if math.isinf(values.mean()):
        return "unbounded"
    digits = digits_for(values.mean()) if is_distance else 3
    spread = f" {sign} {values.std():.{digits}f}" if len(values) > 1 else ""
    return f"{values.mean():.{digits}f}{spread}"


def digits_for(value: float) -> int:
    """Decimals of a distance, which keeps three digits however small it is."""
    return 2 - math.floor(math.log10(value)) if 1e-9 < value < 0.1 else 3
