"""Checks for robustness that only comes from attacks failing to find what is there."""

import math
from collections.abc import Iterator
from functools import reduce
from itertools import combinations
from typing import Any, NamedTuple

import pandas as pd
from scipy import stats

from svib.evaluation.attack_records import AttackRecords, by_attack
from svib.evaluation.selection import under_test
from svib.evaluation.significance import ALPHA

# The share of examples that may survive an unbounded attack, or have no gradient.
ALLOWED_SHARE = 0.05
WEAKER = {
    "iterative_beats_one_step": ("one_step", "One step"),
    "black_box_does_not_win": ("black_box", "A black-box attack"),
    "transfer_does_not_win": ("transfer", "Transfer from the mle heads"),
}


class Contest(NamedTuple):
    """`stronger` should leave no more examples standing than `weaker`."""

    stronger_name: str
    stronger: pd.DataFrame
    weaker_name: str
    weaker: pd.DataFrame


def masking_checks(
    heads: pd.DataFrame, records: pd.DataFrame, groups: pd.Series | None = None
) -> list[dict[str, Any]]:
    """For each objective's selected heads, each check that the task's attacks allow."""
    attacks = [
        attack
        for attack in by_attack(records, "test")
        if not (attack.targeted or attack.is_distance)
    ]
    contests = {
        "accuracy_falls_with_epsilon": (
            "A smaller budget",
            "a larger one",
            list(_by_budget(attacks)),
        )
    }
    for check, (access, subject) in WEAKER.items():
        contests[check] = subject, "the iterative attacks", list(_by_access(attacks, access))
    results, probes = [], by_attack(records, "probe")
    for objective, names in under_test(heads, 1).groupby("objective", sort=False)["head"]:
        found = {
            check: _hold(subject, rival, pairs, list(names), groups)
            for check, (subject, rival, pairs) in contests.items()
            if pairs
        }
        for probe in probes:
            found |= _probe(probe, list(names))
        results += [
            {"check": check, "objective": objective, "passed": bool(passed), "detail": detail}
            for check, (passed, detail) in found.items()
        ]
    return results


def _by_budget(attacks: list[AttackRecords]) -> Iterator[Contest]:
    direct = sorted((a for a in attacks if a.access != "transfer"), key=lambda a: a.budget)
    for small, large in combinations(direct, 2):
        if small.family == large.family:
            yield Contest(large.name, large.still_correct(), small.name, small.still_correct())


def _by_access(attacks: list[AttackRecords], access: str) -> Iterator[Contest]:
    for weak in (attack for attack in attacks if attack.access == access):
        threat = ("iterative", weak.norm, weak.budget)
        if strong := [a for a in attacks if (a.access, a.norm, a.budget) == threat]:
            together = reduce(pd.DataFrame.mul, (attack.still_correct() for attack in strong))
            name = " with ".join(attack.name for attack in strong)
            yield Contest(name, together, weak.name, weak.still_correct())


def _hold(
    subject: str, rival: str, contests: list[Contest], heads: list[str], groups: pd.Series | None
) -> tuple[bool, str]:
    """Fails if the weaker side of some contest wins by more than chance."""
    p, contest, stronger, weaker = min(
        (_paired_test(contest, heads, groups) for contest in contests), key=lambda result: result[0]
    )
    if p * len(contests) < ALPHA:
        return False, (
            f"{subject} did more harm than {rival}: {contest.weaker_name} left {weaker:.0%} "
            f"accuracy where {contest.stronger_name} left {stronger:.0%} on the same examples."
        )
    count = f"{len(contests)} comparison{'s' * (len(contests) > 1)}"
    return True, f"{subject} did not do significantly more harm than {rival} ({count})."


def _paired_test(
    contest: Contest, heads: list[str], groups: pd.Series | None
) -> tuple[float, Contest, float, float]:
    """A one-sided t-test over examples or their groups, of their survival averaged over seeds."""
    sides = [contest.stronger.loc[heads].mean(), contest.weaker.loc[heads].mean()]
    both = pd.concat(sides, axis=1).dropna()
    gap = both[0] - both[1]
    gap = gap if groups is None else gap.groupby(groups).mean()
    p = 1.0
    if len(gap) > 1 and gap.mean() > 0:
        p = float(stats.t.sf(gap.mean() / gap.sem() if gap.sem() else math.inf, len(gap) - 1))
    return p, contest, both[0].mean(), both[1].mean()


def _probe(probe: AttackRecords, heads: list[str]) -> dict[str, tuple[bool, str]]:
    standing = probe.still_correct().loc[heads]
    left, attack = standing.to_numpy().mean(), "DeepWordBug" if probe.norm == "edits" else "PGD"
    detail = (
        f"With an almost unlimited budget, {attack} left {left:.0%} accuracy on "
        f"{standing.shape[1]} examples, where {ALLOWED_SHARE:.0%} is allowed."
    )
    if left > ALLOWED_SHARE:
        detail += " So the search can get stuck, and other results may be too high."
    found = {"large_budget_breaks": (left <= ALLOWED_SHARE, detail)}
    records = probe.records[probe.records["head"].isin(heads) & probe.records["distance"].notna()]
    if probe.norm == "linf" and len(records):
        gradient = records["clean_gradient"]
        flat = 1 - ((gradient > 0) & (gradient < math.inf)).mean()
        detail = f"The gradient was zero or not finite at {flat:.0%} of the clean inputs."
        found["gradients_do_not_vanish"] = flat <= ALLOWED_SHARE, detail
    return found
