"""The paper's three claims, judged on the records. `docs/statistics.md` gives the rules."""

import math
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from typing import Any

import pandas as pd

from svib.evaluation.attack_records import AttackRecords
from svib.evaluation.bootstrap import Bootstrap
from svib.evaluation.measures import ACCURACY, Threat
from svib.evaluation.scores import Scores, average
from svib.evaluation.significance import ALPHA, exact_p, selected_samples

# "At least as robust" allows this loss of accuracy.
TOLERANCE = 0.02
# No loss in n examples only shows that losses are rarer than 3 in n.
RULE_OF_THREE = 3
# Why a part's verdict was withheld.
UNQUALIFIED, MASKED = "no qualified setting", "a masking check failed"


@dataclass(frozen=True)
class Claim:
    """In each pair the first objective is said to do better, or with `or_equal` no worse."""

    text: str
    pairs: tuple[tuple[str, str], ...]
    about_robustness: bool = True
    or_equal: bool = False


_RIVALS = (("svib", "vib"), ("svib", "vceb"))
CLAIMS = (
    Claim("SVIB is more accurate than VIB and VCEB", _RIVALS, about_robustness=False),
    Claim("SVIB is at least as robust as VIB and VCEB", _RIVALS, or_equal=True),
    Claim(
        "VIB, VCEB and SVIB are more robust than MLE",
        (("vib", "mle"), ("vceb", "mle"), ("svib", "mle")),
    ),
)


def verdicts(
    heads: pd.DataFrame,
    measured: dict[str, Scores],
    attacks: list[AttackRecords],
    masked: Collection[str] = (),
    groups: pd.Series | None = None,
) -> list[dict[str, Any]]:
    """`masked` are the objectives that failed a masking check. `groups` are by example."""
    found, tested = [], [scores for scores in measured.values() if scores.measure.is_tested]
    worst = _evidence((s for s in tested if s.measure.is_worst_case), lambda t: f"worst {t.norm}")
    for claim in CLAIMS:
        if claim.about_robustness:
            # The paper claims to match its rivals apart from the targeted attack.
            claimed = [
                a.threat for a in attacks if a.from_paper and not (claim.or_equal and a.targeted)
            ]
            under = (scores for scores in tested if scores.measure.threat in claimed)
            paper = judge(claim, heads, _evidence(under, lambda t: str(t.family)), masked, groups)
            worst_case = judge(claim, heads, worst, masked, groups)
        else:
            clean = {"clean accuracy": measured[ACCURACY.column]}
            paper = worst_case = judge(claim, heads, clean, groups=groups)
        found.append({"claim": claim.text, "paper": paper, "worst_case": worst_case})
    return found


def _evidence(measured: Iterable[Scores], name: Callable[[Threat], str]) -> dict[str, Scores]:
    """What the attacks aim at, averaged over the budgets of the threats that have one `name`."""
    groups: dict[str, list[Scores]] = {}
    for scores in measured:
        measure, threat = scores.measure, scores.measure.threat
        if threat and measure.quantity == ("distance" if threat.targeted else "accuracy"):
            groups.setdefault(f"{name(threat)} {measure.quantity}", []).append(scores)
    return {
        label: average(parts) if len(parts) > 1 else parts[0] for label, parts in groups.items()
    }


def judge(
    claim: Claim,
    heads: pd.DataFrame,
    evidence: dict[str, Scores],
    masked: Collection[str] = (),
    groups: pd.Series | None = None,
) -> dict[str, Any]:
    """Supported if every pair is on every measure; contradicted if any one is reversed."""
    tried = heads.groupby("objective")["setting"].nunique().to_dict()
    unqualified = tried.keys() - set(heads["objective"][heads["qualified"]])
    count = len(evidence) * len(claim.pairs)
    parts = []
    for name, scores in evidence.items():
        samples, bootstrap = selected_samples(heads, scores, groups)
        for a, b in claim.pairs:
            part: dict[str, Any] = {"measure": name, "a": a, "b": b, "verdict": "inconclusive"}
            if unqualified & {a, b}:
                part["withheld"] = UNQUALIFIED
            elif a in samples and b in samples:
                # A seed's luck on validation data carries over to test data, so choosing among
                # settings is a multiple test. Any one part can contradict, which is another.
                factors = max(tried[a], tried[b]), max(tried[a], tried[b] * count)
                slacks = _slacks(scores, groups) if claim.or_equal else (0.0, 0.0)
                part |= _test(samples[a], samples[b], slacks, factors, bootstrap)
                # Masking only flatters, so a claimant that loses in spite of it has lost.
                doubted = {"supported": (a, b), "contradicted": (b,)}.get(part["verdict"], ())
                if any(objective in masked for objective in doubted):
                    part |= {"verdict": "inconclusive", "withheld": MASKED}
            parts.append(part)
    found = {part["verdict"] for part in parts}
    verdict = "supported" if found == {"supported"} else "inconclusive"
    return {"verdict": "contradicted" if "contradicted" in found else verdict, "parts": parts}


def _slacks(scores: Scores, groups: pd.Series | None) -> tuple[float, float]:
    """The loss that is allowed in supporting a claim, and in contradicting it."""
    weights = pd.Series(scores.weights, scores.values.columns)
    weights = weights if groups is None else weights.groupby(groups).sum()
    examples = weights.sum() ** 2 / max(1, (weights**2).sum())
    return TOLERANCE * bool(TOLERANCE * examples >= RULE_OF_THREE), TOLERANCE


def _test(
    a: pd.Series,
    b: pd.Series,
    slacks: tuple[float, float],
    factors: tuple[int, int],
    bootstrap: Bootstrap,
) -> dict[str, Any]:
    p_for = min(1.0, factors[0] * exact_p((a + slacks[0]).round(12), b))
    p_against = min(1.0, factors[1] * exact_p(b, (a + slacks[1]).round(12)))
    low, high = bootstrap.interval(list(a.index), list(b.index))
    verdict = "inconclusive"
    if p_against < ALPHA and high < -slacks[1]:
        verdict = "contradicted"
    elif p_for < ALPHA and low > -slacks[0]:
        verdict = "supported"
    smallest_p = 1 / math.comb(len(a) + len(b), len(a))
    return {
        "verdict": verdict,
        "difference": float(a.mean()) - float(b.mean()),
        "low": low,
        "high": high,
        "tolerance": slacks[0],
        "tolerance_against": slacks[1],
        "p_for": p_for,
        "p_against": p_against,
        "enough_seeds": max(factors) * smallest_p < ALPHA,
    }
