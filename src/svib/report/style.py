"""How objectives and measures are named and drawn, the same in every figure and table."""

import pandas as pd

from svib.analysis.measures import reported_measures
from svib.heads.objectives import OBJECTIVES, PRETRAINED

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
    if attack == "test":
        return "clean accuracy"
    return f"{attack} {'median L2' if kind == 'distance' else kind}"


def count_column(measure: str) -> str:
    """The column that holds the measure's denominator."""
    attack, _, kind = measure.rpartition("_")
    return f"{attack}_n" if kind == "accuracy" else f"{attack}_attacked_n"


def shown_measures(heads: pd.DataFrame) -> list[str]:
    """Under a targeted attack, success and distance say more than the accuracy that is left."""
    measures = reported_measures(heads)
    hidden = {m.removesuffix("distance") + "accuracy" for m in measures if m.endswith("_distance")}
    return [measure for measure in measures if measure not in hidden]
