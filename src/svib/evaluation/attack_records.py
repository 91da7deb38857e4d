"""Attack records as grids of heads by examples, and the worst case of each threat model."""

import math
from dataclasses import dataclass
from functools import reduce

import pandas as pd

from svib.core.records import with_rounding
from svib.core.section import number
from svib.evaluation.measures import Threat

TEXT_NORMS = ("edits", "synonyms")
# With a smaller share of its texts, an attack says nothing about the data.
LEAST_CHANGEABLE = 0.5


@dataclass(frozen=True, eq=False)
class AttackRecords:
    """One variant of an attack on one split."""

    name: str
    family: str
    access: str
    from_paper: bool
    norm: str
    budget: float
    targeted: bool
    records: pd.DataFrame

    @property
    def threat(self) -> Threat:
        budget, transferred = (
            self.budget if self.budget < math.inf else None,
            self.access == "transfer",
        )
        return Threat(
            self.name, self.norm, budget, self.family, self.targeted, transferred, self.is_distance
        )

    @property
    def labels(self) -> pd.Series:
        """By example."""
        return labels_of(self.records)

    def grid(self, values: pd.Series) -> pd.DataFrame:
        """A value for each record, as [heads, examples]."""
        cells = self.records[["head", "example"]].assign(value=values.astype(float))
        return cells.pivot(index="head", columns="example", values="value")

    def still_correct(self, cost: str = "distance", limit: float = math.inf) -> pd.DataFrame:
        """1 where the head was right and stayed right, counting successes up to `limit` only."""
        records = self.records
        fooled = records["prediction"] != records["label"]
        affordable = ~(records[cost].astype(float) > limit)
        return self.grid((records["clean_prediction"] == records["label"]) & ~(fooled & affordable))

    @property
    def is_distance(self) -> bool:
        return self.access == "distance"

    def distance_to_target(self) -> pd.DataFrame:
        """Infinite for a failure, or a head that resists more would look no better. Missing
        where the head was wrong to begin with."""
        records = self.records
        reached = (records["prediction"] == records["target"]).astype(bool)
        distance = records["distance"].where(reached, math.inf)
        return self.grid(distance.where(records["clean_prediction"] == records["label"]))


def capped(records: pd.DataFrame) -> pd.Series:
    """The distance to the nearest mistake: 0 where a head was wrong, and the cap without one."""
    found = records["distance"].where(records["prediction"] != records["label"], records["budget"])
    return found.where(records["clean_prediction"] == records["label"], 0)


def labels_of(records: pd.DataFrame) -> pd.Series:
    return records.drop_duplicates("example").set_index("example")["label"]


def changeable_counts(records: pd.DataFrame) -> pd.DataFrame:
    """For each attack on texts, how many it was `given` and could change, and whether that is too
    few to mean anything, as `idle`. A plugin does not say, so it is idle if it changed none."""
    direct = records[records["norm"].isin(TEXT_NORMS) & (records["access"] != "transfer")]
    found = {}
    for name, rows in direct.groupby("attack", sort=False):
        texts = rows.drop_duplicates("example")
        is_silent = rows["queries"].isna().all() and rows["budget"].max() > 0
        count = 0 if is_silent and rows["distance"].max() == 0 else int(texts["changeable"].sum())
        found[name] = len(texts), count, count < LEAST_CHANGEABLE * len(texts)
    return pd.DataFrame(found.values(), list(found), ["given", "changeable", "idle"])


def by_attack(records: pd.DataFrame, split: str) -> list[AttackRecords]:
    """Without the texts that an attack could not change, which would pass for robust ones."""
    found, records = [], records[records["split"] == split]
    if "changeable" in records:
        idle = [name for name, row in changeable_counts(records).iterrows() if row["idle"]]
        is_idle = records["attack"].isin([*idle, *(f"{name}_transfer" for name in idle)])
        records = records[records["changeable"] & ~is_idle]
    for name, rows in records.groupby("attack", sort=False):
        first = rows.iloc[0]
        about = first[["family", "access", "from_paper", "norm", "budget"]].to_dict()
        found.append(
            AttackRecords(str(name), **about, targeted=pd.notna(first["target"]), records=rows)
        )
    return found


@dataclass(frozen=True, eq=False)
class WorstCase:
    """If `dealt`, each seed has the examples of its search for the nearest mistake."""

    norm: str
    budget: float
    still_correct: pd.DataFrame
    dealt: bool = False

    @property
    def threat(self) -> Threat:
        budget = self.budget if self.budget < math.inf else None
        return Threat(self.name, self.norm, budget, dealt=self.dealt)

    @property
    def name(self) -> str:
        return f"worst_{self.norm}" + (f"_{number(self.budget)}" if self.budget < math.inf else "")


def worst_cases(attacks: list[AttackRecords]) -> list[WorstCase]:
    """One for each threat model in which an attack searched. One step alone makes no worst case,
    but a search for the nearest mistake covers every budget up to its cap."""
    threats = {
        (attack.norm, attack.budget)
        for attack in attacks
        if not (attack.targeted or attack.is_distance)
        and (
            attack.access in ("iterative", "black_box")
            or _covering(attacks, attack.norm, attack.budget)
        )
        and (attack.budget < math.inf or attack.norm == "synonyms")
    }
    return [_worst_case(attacks, norm, budget) for norm, budget in sorted(threats)]


def _covering(attacks: list[AttackRecords], norm: str, budget: float) -> list[AttackRecords]:
    return [a for a in attacks if a.is_distance and a.norm == norm and budget <= a.budget]


def _worst_case(attacks: list[AttackRecords], norm: str, budget: float) -> WorstCase:
    """An example stands if no success in this norm lies within the budget, whoever found it."""
    same_norm = [attack for attack in attacks if attack.norm == norm]
    grids = {a: a.still_correct(limit=with_rounding(budget)) for a in same_norm}

    def standing(heads: pd.Index, examples: pd.Index) -> pd.DataFrame:
        return math.prod(g.reindex(index=heads, columns=examples).fillna(1) for g in grids.values())

    for nearest in _covering(attacks, norm, budget):
        searched = grids[nearest]
        return WorstCase(norm, budget, searched * standing(*searched.axes), dealt=True)
    inside = [a for a in same_norm if a.budget <= budget and not (a.targeted or a.is_distance)]
    # Only heads that faced all of them compare fairly, and only on examples that the strong
    # attacks took: the rest would stand for want of an attempt.
    strong = [attack for attack in inside if attack.access == "iterative"] or inside
    if all(attack.budget < budget for attack in strong):
        strong += [attack for attack in inside if attack.budget == budget]
    heads = reduce(pd.Index.intersection, (grids[attack].index for attack in inside))
    examples = reduce(pd.Index.intersection, (grids[attack].columns for attack in strong))
    return WorstCase(norm, budget, standing(heads, examples))
