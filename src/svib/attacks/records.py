"""Results as records, a row for each head and example."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import pandas as pd

from svib.attacks.base import Attack
from svib.attacks.results import NUMBERS, Result
from svib.core.arrays import Arrays
from svib.data.examples import Examples

COLUMNS = ("clean_prediction", "prediction", *NUMBERS, "text", "source", "pixels")
SHARED = {"norm", "budget", "clean_prediction", "changeable"}
TRANSFERRED = ("distance", "text", "words_changed")


def direct_records(
    name: str, attack: Attack, examples: Examples, results: Mapping[str, Result]
) -> pd.DataFrame:
    """`attack` is the attack called `name`, cut down to the variant that `results` are of."""
    first, count = next(iter(results.values())), len(examples)
    none = np.full(count, None)
    cells = {
        "norm": first["norm"][0],
        "budget": float(first["budget"]),
        "head": np.repeat(list(results), count),
        "example": np.tile(examples.ids, len(results)),
        "label": np.tile(examples.labels, len(results)),
        **{c: np.concatenate([r.get(c, none) for r in results.values()]) for c in COLUMNS},
        "changeable": np.tile(first.get("changeable", np.ones(count, bool)), len(results)),
    }
    return described(name, attack, examples, cells)


def described(
    name: str, attack: Attack, examples: Examples, cells: Mapping[str, Any]
) -> pd.DataFrame:
    """`cells` between the columns that say what the attack is."""
    table = pd.DataFrame(
        {
            "attack": attack.variants(name)[0],
            **cells,
            "side": attack.side if examples.is_paired else None,
            "family": name,
            "access": attack.access,
            "from_paper": attack.from_paper,
            "target": attack.target_class(),
        }
    )
    return table.astype(
        {
            **dict.fromkeys(NUMBERS, float),
            "queries": "Int64",
            "target": "Int64",
            "text": "string",
            "source": "string",
            "side": "string",
        }
    )


def transfer_records(
    name: str,
    attack: Attack,
    examples: Examples,
    results: Mapping[str, Result],
    transfers: Mapping[str, Arrays],
    sources: Mapping[str, Result],
) -> pd.DataFrame:
    """What `transfer` found for each head of `results`, with the costs of its source's proposal."""
    filled = {}
    for head, result in results.items():
        cells = {key: result[key] for key in result.keys() & SHARED}
        cells |= {key: np.full(len(examples), np.nan) for key in NUMBERS}
        cells |= {key: np.full(len(examples), None) for key in ("text", "source")}
        for place, source in enumerate(others(sources, head)):
            if (rows := transfers[head]["source"] == place).any():
                cells["source"][rows] = source
                for key in TRANSFERRED:
                    cells[key][rows] = sources[source][key][rows]
        filled[head] = cells | {"prediction": transfers[head]["prediction"]}
    return direct_records(name, attack, examples, filled).assign(
        attack=f"{attack.variants(name)[0]}_transfer",
        family=f"{name}_transfer",
        access="transfer",
        from_paper=False,
    )


def others(sources: Collection[str], head: str) -> list[str]:
    """The heads whose proposals are tried on `head`, in order."""
    return [source for source in sources if source != head]
