"""How an objective is named and drawn, the same in every figure and table."""

from itertools import cycle
from pathlib import Path

import pandas as pd

from svib.core.paths import PRETRAINED
from svib.core.plugins import plugins_of
from svib.objectives import OBJECTIVES
from svib.objectives.base import Objective

# For objectives that name none. With the built-in ones they are from Okabe and Ito's palette and
# Paul Tol's, which colour-blind readers can tell apart.
SPARE_COLOURS, SPARE_MARKERS = ("#882255", "#999933", "#332288", "#44AA99"), "<>ph"


def objective_named(name: str) -> Objective:
    """In the project at hand. A plugin that is only a function has no look."""
    if name == PRETRAINED:
        return Objective(name, colour="#888888", marker="X")
    found = OBJECTIVES.find(name, {} if name in OBJECTIVES.modules else plugins_of(Path()))
    return found if isinstance(found, Objective) else Objective(name)


def objective_label(name: object) -> str:
    return objective_named(str(name)).label


def looks(heads: pd.DataFrame) -> pd.DataFrame:
    """A `label`, a `colour` and a `marker` for each objective of a task's heads."""
    colours, markers = cycle(SPARE_COLOURS), cycle(SPARE_MARKERS)
    named = {name: objective_named(name) for name in heads["objective"].unique()}
    rows = [(o.label, o.colour or next(colours), o.marker or next(markers)) for o in named.values()]
    return pd.DataFrame(rows, list(named), ["label", "colour", "marker"])
