"""The list of a task's heads, which can be read without torch."""

from collections.abc import Collection, Sequence
from pathlib import Path

import pandas as pd

from svib.formats import read_manifest, write_manifest
from svib.heads.objectives import KNOBS, HeadSpec
from svib.layout import PRETRAINED


def write_index(
    folder: Path, heads: Sequence[HeadSpec], failed: Collection[str], pretrained: bool
) -> None:
    own = {"head": PRETRAINED, "objective": PRETRAINED, "setting": PRETRAINED, "failed": False}
    trained = [
        {
            "head": head.name,
            "objective": head.objective,
            "setting": head.setting,
            **head.knobs,
            "seed": head.seed,
            "failed": head.name in failed,
        }
        for head in heads
    ]
    write_manifest(folder, heads=[own, *trained] if pretrained else trained)


def read_index(folder: Path) -> pd.DataFrame:
    """A row a head, with empty cells for knobs that its objective lacks."""
    columns = ["head", "objective", *KNOBS, "seed", "setting", "failed"]
    index = pd.DataFrame(read_manifest(folder)["heads"], columns=columns)
    return index.astype({"seed": "Int64", **dict.fromkeys(KNOBS, float)})
