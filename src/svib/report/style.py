"""How objectives and measures are named and coloured, the same in every figure and table."""

import math

import pandas as pd

from svib.analysis.measures import count_column
from svib.config.section import number
from svib.heads.objectives import KNOBS, OBJECTIVES
from svib.layout import PRETRAINED

# Okabe and Ito's palette, which colour-blind readers can tell apart.
COLOURS = {
    PRETRAINED: "#888888",
    "mle": "#000000",
    "vib": "#0072B2",
    "vceb": "#009E73",
    "svib": "#D55E00",
    "svceb": "#CC79A7",
    "confidence_penalty": "#E69F00",
    "label_smoothing": "#56B4E9",
}
MARKERS = dict(zip(COLOURS, "Xso^DvP*", strict=True))
SYMBOLS = {"beta": "β", "lambda": "λ", "rho": "ρ", "smoothing": "smoothing"}  # noqa: RUF001


def objective_label(objective: str) -> str:
    return OBJECTIVES[objective].label if objective in OBJECTIVES else objective


def setting_label(head: pd.Series) -> str:
    """From a row of `heads.csv`."""
    knobs = (f"{SYMBOLS[knob]} {number(head[knob])}" for knob in KNOBS if pd.notna(head[knob]))
    return ", ".join([objective_label(head["objective"]), *knobs])


def measure_label(measure: str) -> str:
    if measure in ("test_log_likelihood", "test_calibration_error"):
        return measure.replace("test", "clean").replace("_", " ")
    attack, _, kind = measure.rpartition("_")
    subject = "clean" if attack == "test" else attack.replace("worst_", "worst case, ", 1)
    return f"{subject.replace('_', ' ')} {'median distance' if kind == 'distance' else kind}"


def example_count(heads: pd.DataFrame, measure: str) -> str:
    """The measure's denominator, as a range where it differs between heads."""
    counts = heads[count_column(measure)].dropna()
    return "-".join(dict.fromkeys(f"{n:,.0f}" for n in (counts.min(), counts.max())))


def mean_and_deviation(values: pd.Series, sign: str = "±") -> str:
    if (values := values.dropna()).empty:
        return "-"
    if math.isinf(values.mean()):
        return "unbounded"
    return f"{values.mean():.3f}" + (f" {sign} {values.std():.3f}" if len(values) > 1 else "")
