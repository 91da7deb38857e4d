"""The list of a task's heads, which can be read without torch."""

from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from svib.core.formats import MANIFEST, read_manifest
from svib.core.paths import PRETRAINED, Layout
from svib.objectives.base import HeadSpec

# These have a column even if no head has them.
KNOBS = ("beta", "lambda", "rho", "smoothing")
BEFORE_KNOBS, AFTER_KNOBS = ("head", "objective"), ("seed", "setting", "failed")


def index_rows(
    heads: Sequence[HeadSpec], failed: Collection[str], pretrained: bool = False
) -> list[dict[str, Any]]:
    first = {"head": PRETRAINED, "objective": PRETRAINED, "setting": PRETRAINED, "failed": False}
    return [first] * pretrained + [
        {"head": head.name, "objective": head.objective, "setting": head.setting, **head.knobs}
        | {"seed": head.seed, "failed": head.name in failed}
        for head in heads
    ]


def index_of(rows: Sequence[dict[str, Any]]) -> pd.DataFrame:
    """A row a head, with empty cells for knobs that its objective lacks. Fresh seeds have the
    `look` at which they joined the test."""
    others = {key for row in rows for key in row} - {*BEFORE_KNOBS, *KNOBS, *AFTER_KNOBS}
    knobs, look = [*KNOBS, *sorted(others - {"look"})], sorted(others & {"look"})
    index = pd.DataFrame(rows, columns=[*BEFORE_KNOBS, *knobs, *AFTER_KNOBS, *look])
    return index.astype(dict.fromkeys(["seed", *look], "Int64") | dict.fromkeys(knobs, float))


def read_index(folder: Path) -> pd.DataFrame:
    return index_of(read_manifest(folder)["heads"])


def whole_index(paths: Layout) -> pd.DataFrame:
    """The grid's heads, and then those of fresh seeds."""
    folders = [paths.heads, *[paths.fresh] * (paths.fresh / MANIFEST).exists()]
    return index_of([row for folder in folders for row in read_manifest(folder)["heads"]])


def knobs_of(heads: pd.DataFrame) -> list[str]:
    """Those that some row has, in a table that starts like the index."""
    knobs = heads.loc[:, BEFORE_KNOBS[-1] : AFTER_KNOBS[0]].iloc[:, 1:-1]
    return list(knobs.columns[knobs.notna().any()])
