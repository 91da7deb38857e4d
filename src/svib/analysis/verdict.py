"""The paper's three claims, judged on the records. `docs/statistics.md` gives the rules."""

import math
from dataclasses import dataclass
from typing import Any

import pandas as pd

from svib.analysis.bootstrap import Bootstrap
from svib.analysis.measures import Measure, accuracy_column, average, mean
from svib.analysis.outcomes import Outcome, worst_cases
from svib.analysis.significance import ALPHA, exact_p, selected_samples

# "At least as robust" allows this loss: of accuracy, or as a share of a distance.
TOLERANCE = 0.02
# No loss in n examples only shows that losses are rarer than 3 in n.
RULE_OF_THREE = 3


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
    heads: pd.DataFrame, measured: dict[str, Measure], attacks: list[Outcome]
) -> list[dict[str, Any]]:
    clean = {"clean accuracy": measured["test_accuracy"]}
    evidence = {"paper": _paper(measured, attacks), "worst_case": _worst(attacks)}
    return [
        {"claim": claim.text}
        | {
            under: judge(claim, heads, robustness if claim.about_robustness else clean)
            for under, robustness in evidence.items()
        }
        for claim in CLAIMS
    ]


def _paper(measured: dict[str, Measure], attacks: list[Outcome]) -> dict[str, Measure]:
    """One measure for each of the paper's attacks."""
    found = {}
    for family in dict.fromkeys(attack.family for attack in attacks if attack.from_paper):
        variants = [attack for attack in attacks if attack.family == family]
        if variants[0].targeted:
            found[f"{family} distance"] = measured[f"{family}_distance"]
        else:
            parts = [measured[accuracy_column(variant.name, "test")] for variant in variants]
            found[f"{family} accuracy"] = average(parts)
    return found


def _worst(attacks: list[Outcome]) -> dict[str, Measure]:
    """One measure for each norm."""
    cases = worst_cases(attacks)
    return {
        f"worst {norm} accuracy": average([Measure(c.standing) for c in cases if c.norm == norm])
        for norm in dict.fromkeys(case.norm for case in cases)
    }


def judge(claim: Claim, heads: pd.DataFrame, evidence: dict[str, Measure]) -> dict[str, Any]:
    """Supported if every pair is on every measure; contradicted if any one is reversed."""
    tried = heads.groupby("objective")["setting"].nunique().to_dict()
    count = len(evidence) * len(claim.pairs)
    parts = []
    for name, measure in evidence.items():
        samples, bootstrap = selected_samples(heads, measure)
        for a, b in claim.pairs:
            part: dict[str, Any] = {"measure": name, "a": a, "b": b, "verdict": "inconclusive"}
            if a in samples and b in samples:
                slack = _slack(measure, samples[b]) if claim.or_equal else 0.0
                # A seed's luck on validation data carries over to test data, so choosing among
                # settings is a multiple test. Any one part can contradict, which is another.
                factors = max(tried[a], tried[b]), max(tried[a], tried[b] * count)
                part |= _test(samples[a], samples[b], slack, factors, bootstrap)
            parts.append(part)
    found = {part["verdict"] for part in parts}
    verdict = "supported" if found == {"supported"} else "inconclusive"
    return {"verdict": "contradicted" if "contradicted" in found else verdict, "parts": parts}


def _slack(measure: Measure, rival: pd.Series) -> float:
    if TOLERANCE * measure.values.shape[1] < RULE_OF_THREE or math.isinf(rival.mean()):
        return 0.0
    return TOLERANCE * (1.0 if measure.statistic is mean else float(rival.mean()))


def _test(
    a: pd.Series, b: pd.Series, slack: float, factors: tuple[int, int], bootstrap: Bootstrap
) -> dict[str, Any]:
    p_for = min(1.0, factors[0] * exact_p((a + slack).round(12), b))
    p_against = min(1.0, factors[1] * exact_p(b, a))
    low, high = bootstrap.interval(list(a.index), list(b.index))
    verdict = "inconclusive"
    if p_against < ALPHA and high < 0:
        verdict = "contradicted"
    elif p_for < ALPHA and low > -slack:
        verdict = "supported"
    smallest_p = 1 / math.comb(len(a) + len(b), len(a))
    return {
        "verdict": verdict,
        "difference": float(a.mean()) - float(b.mean()),
        "low": low,
        "high": high,
        "tolerance": slack,
        "p_for": p_for,
        "p_against": p_against,
        "enough_seeds": max(factors) * smallest_p < ALPHA,
    }
