"""A pair's distances once each side has tried the other's mistakes, and the doubts about them."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from svib.evaluation.attack_records import AttackRecords, capped

# With more of a side's examples at the cap, a difference may lie beyond it.
MOST_AT_CAP = 1 / 3
# A search has not converged if the audit, or the other side's mistakes, shorten it by more.
MOST_SHORTER = 0.1
MOST_FLAT = 0.05


class Side(NamedTuple):
    """Shares: of examples with no mistake below the cap, of the mean distance that the other
    side's mistakes and that the audit took off, and of searches without a gradient."""

    at_cap: float
    helped: float
    audit: float
    flat: float

    @property
    def doubt(self) -> str | None:
        if self.flat > MOST_FLAT:
            return f"has no gradient at {self.flat:.0%} of the examples"
        if self.helped > MOST_SHORTER:
            return f"got {self.helped:.0%} shorter distances from the other side's mistakes"
        if self.audit > MOST_SHORTER:
            return f"got {self.audit:.0%} shorter distances in the audit"
        return None


@dataclass(frozen=True, eq=False)
class Distances:
    """`others` are the records of the pairs and of the audit, of the same attack."""

    attack: AttackRecords
    others: pd.DataFrame

    def cells(self, heads: pd.Series, rivals: pd.Series) -> pd.DataFrame:
        """A row for each search of `heads`, with its `own`, `shared` and `audited` distance. Both
        arguments are by seed."""
        keys, records = ["head", "example"], self.attack.records
        own = records[records["head"].isin(heads)]
        rival = self.others["head"].map(dict(zip(heads, rivals, strict=True)))
        offered = self.others[
            (self.others["split"] == "pair") & (self.others["source"] == rival).fillna(False)
        ]
        audits = self.others[self.others["split"] == "audit"]
        cells = own.assign(own=capped(own)).set_index(keys)[["own", "budget", "clean_gradient"]]
        for name, part in (("shared", offered), ("audited", audits)):
            cells[name] = part.assign(value=capped(part)).set_index(keys)["value"]
        cells["shared"] = np.fmin(cells["own"], cells["shared"])
        cells["audited"] = np.minimum(cells["shared"], cells["audited"])
        return cells


def side_of(cells: pd.DataFrame) -> Side:
    audited, gradient = cells.dropna(subset="audited"), cells["clean_gradient"].dropna()
    return Side(
        float((cells["shared"] >= cells["budget"]).mean()),
        _shorter(cells["shared"], cells["own"]),
        _shorter(audited["audited"], audited["shared"]),
        float((~gradient.between(0, np.inf, inclusive="neither")).sum() / max(1, len(gradient))),
    )


def audit_shift(a: pd.DataFrame, b: pd.DataFrame) -> float:
    """What the audit would add to the difference, if it took every example."""
    return float(side_of(b).audit * b["shared"].mean() - side_of(a).audit * a["shared"].mean())


def _shorter(after: pd.Series, before: pd.Series) -> float:
    return float(1 - after.sum() / before.sum()) if before.sum() else 0.0
