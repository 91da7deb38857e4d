"""What limits the conclusions of a study, in plain sentences."""

import math
from typing import Any

import pandas as pd

from svib.analysis.outcomes import Outcome, worst_cases
from svib.analysis.significance import ALPHA
from svib.config.section import number
from svib.heads.index import knobs_of
from svib.heads.objectives import objective_label

FEW_EXAMPLES = 100


def caveats(
    heads: pd.DataFrame,
    comparisons: pd.DataFrame,
    verdicts: list[dict[str, Any]],
    attacks: list[Outcome],
    deciding: str | None,
) -> list[str]:
    """`deciding` is the attack that selected the settings, or None."""
    tuned = heads[heads[knobs_of(heads)].notna().any(axis=1)]
    notes = [*_too_few_seeds(comparisons, verdicts), *_of_attacks(attacks), *_edges(tuned)]
    if deciding is None and tuned["setting"].nunique() > tuned["objective"].nunique():
        notes.append("Clean accuracy selected the settings, which favours weak bottlenecks.")
    budgets = tuned.groupby("objective", sort=False)["setting"].nunique()
    if budgets.nunique() > 1:
        counts = ", ".join(f"{objective_label(str(name))} {n}" for name, n in budgets.items())
        notes.append(f"The numbers of settings tried are unequal ({counts}); more is an advantage.")
    if any(not claim["worst_case"]["parts"] for claim in verdicts):
        notes.append("No untargeted search ran within a budget, so there is no worst case.")
    if failed := list(heads["head"][heads["failed"]]):
        notes.append(f"Diverged and left out: {', '.join(failed)}.")
    return notes


def _too_few_seeds(comparisons: pd.DataFrame, verdicts: list[dict[str, Any]]) -> list[str]:
    notes = []
    family = comparisons.groupby("metric")["p"].transform("size")
    ways = map(math.comb, comparisons["n_a"] + comparisons["n_b"], comparisons["n_a"], strict=True)
    if any(tests >= ALPHA * count for tests, count in zip(family, ways, strict=True)):
        notes.append(
            f"Too few seeds: some tests in comparisons.csv cannot reach p_holm < {ALPHA}, "
            "however large the difference. Add seeds."
        )
    parts = [
        p for claim in verdicts for key in ("paper", "worst_case") for p in claim[key]["parts"]
    ]
    if not all(part.get("enough_seeds", True) for part in parts):
        notes.append(
            "Too few seeds for this grid: some claims cannot be supported, or cannot be "
            "contradicted, however large the difference. Add seeds."
        )
    return notes


def _of_attacks(attacks: list[Outcome]) -> list[str]:
    notes, direct = [], [attack for attack in attacks if attack.access != "transfer"]
    counts = {attack.family: attack.records["example"].nunique() for attack in direct}
    if few := [f"{name} {count}" for name, count in counts.items() if count < FEW_EXAMPLES]:
        notes.append(
            f"Few examples were attacked ({', '.join(few)}), and the deviation over seeds leaves "
            "their luck out. Raise `examples` before you quote a number."
        )
    searched = {(attack.norm, attack.budget) for attack in direct if attack.access == "iterative"}
    if weak := [c.name for c in worst_cases(attacks) if (c.norm, c.budget) not in searched]:
        notes.append(f"No iterative attack used the whole budget of {', '.join(weak)}; add one.")
    return notes


def _edges(tuned: pd.DataFrame) -> list[str]:
    edges = []
    for objective, rows in tuned.groupby("objective", sort=False):
        for knob in knobs_of(rows) if rows["selected"].any() else ():
            value = rows[knob][rows["selected"]].iloc[0]
            lowest, highest = rows[knob].min(), rows[knob].max()
            if lowest < highest and (value == highest or 0 != value == lowest):
                edges.append(f"{objective_label(str(objective))} {knob} {number(value)}")
    if not edges:
        return []
    return [f"Selected at the edge of the grid, so a wider one may do better: {', '.join(edges)}."]
