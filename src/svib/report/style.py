"""How objectives and measures are named and drawn, the same in every figure and table."""

import pandas as pd

from svib.analysis.measures import count_column
from svib.heads.objectives import OBJECTIVES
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
SYMBOLS = {"beta": "β", "lambda": "λ", "rho": "ρ", "smoothing": "smoothing"}  # noqa: RUF001


def objective_label(objective: str) -> str:
    return OBJECTIVES[objective].label if objective in OBJECTIVES else objective


def measure_label(measure: str) -> str:
    attack, _, kind = measure.rpartition("_")
    subject = "clean" if attack == "test" else attack.replace("worst_", "worst case, ", 1)
    return f"{subject.replace('_', ' ')} {'median distance' if kind == 'distance' else kind}"


def example_count(heads: pd.DataFrame, measure: str) -> str:
    """The measure's denominator, as a range where it differs between heads."""
    counts = heads[count_column(measure)].dropna()
    return "-".join(dict.fromkeys(f"{n:,.0f}" for n in (counts.min(), counts.max())))
