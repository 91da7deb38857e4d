"""The paper's three claims, pair by pair, from the findings' intervals."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from svib.evaluation.attack_records import AttackRecords
from svib.evaluation.config import PAPER_PAIRS
from svib.evaluation.distances import MOST_AT_CAP
from svib.evaluation.findings import Finding
from svib.evaluation.measures import ACCURACY, Measure
from svib.evaluation.outcomes import EQUIVALENT

SUPPORTED, CONTRADICTED, INCONCLUSIVE = "supported", "contradicted", "inconclusive"
NO_GAIN = "no gain as large as the margin"


@dataclass(frozen=True)
class Claim:
    """In each pair the first objective is said to do better, or with `or_equal` no worse."""

    text: str
    pairs: tuple[tuple[str, str], ...]
    about_robustness: bool = True
    or_equal: bool = False


CLAIMS = (
    Claim("SVIB is more accurate than VIB and VCEB", PAPER_PAIRS, about_robustness=False),
    Claim("SVIB is at least as robust as VIB and VCEB", PAPER_PAIRS, or_equal=True),
    Claim(
        "VIB, VCEB and SVIB are more robust than MLE",
        (("vib", "mle"), ("vceb", "mle"), ("svib", "mle")),
    ),
)


def verdicts(
    findings: Sequence[Finding], measures: Sequence[Measure], attacks: list[AttackRecords]
) -> list[dict[str, Any]]:
    """`measures` are those that have findings."""
    nearest = [measure for measure in measures if measure.is_mean_distance]
    strongest = nearest or [measure for measure in measures if measure.is_worst_case]
    found = []
    for claim in CLAIMS:
        # The paper claims to match its rivals apart from the targeted attack.
        claimed = [
            a.threat for a in attacks if a.from_paper and not (claim.or_equal and a.targeted)
        ]
        paper = [
            m
            for m in measures
            if m.threat in claimed
            and m.quantity == ("distance" if m.threat.targeted else "accuracy")
        ]
        evidence = {"paper": paper, "worst_case": strongest}
        found.append(
            {"claim": claim.text}
            | {
                name: judge(claim, findings, under if claim.about_robustness else [ACCURACY])
                for name, under in evidence.items()
            }
        )
    return found


def judge(claim: Claim, findings: Sequence[Finding], measures: Sequence[Measure]) -> dict[str, Any]:
    known = {(f["measure"], f["a"], f["b"]): f for f in findings}
    parts = []
    for measure in measures:
        for a, b in claim.pairs:
            part = {"measure": measure.column, "a": a, "b": b, "verdict": INCONCLUSIVE}
            if finding := known.get((measure.column, a, b)):
                part |= _part(claim, finding, 1)
            elif finding := known.get((measure.column, b, a)):
                part |= _part(claim, finding, -1)
            parts.append(part)
    return {"verdict": overall(parts), "parts": parts}


def overall(parts: Sequence[dict[str, Any]]) -> str:
    """Supported if every part is. It falls with any one."""
    order = (CONTRADICTED, NO_GAIN, INCONCLUSIVE, SUPPORTED)
    return min((str(part["verdict"]) for part in parts), key=order.index, default=INCONCLUSIVE)


def _part(claim: Claim, finding: Finding, sign: int) -> dict[str, Any]:
    """`sign` is -1 for a finding of the pair the other way round."""
    low, high = sorted(sign * finding[end] for end in ("low", "high"))
    slack = finding["margin"] * claim.or_equal
    is_flattered = finding["flattered"][::sign]
    is_capped = max(finding.get(f"at_cap_{side}", 0) for side in "ab") > MOST_AT_CAP
    verdict = NO_GAIN if finding["outcome"] == EQUIVALENT else INCONCLUSIVE
    # A search that fell short, or a low cap, flatters a side. Its loss still stands.
    if low > -slack and not is_flattered[0] and (low > 0 or not is_capped):
        verdict = SUPPORTED
    elif high < -slack and not is_flattered[1]:
        verdict = CONTRADICTED
    elif claim.or_equal:
        verdict = INCONCLUSIVE
    numbers = {"difference": sign * finding["difference"], "low": low, "high": high}
    about = {key: finding[key] for key in ("margin", "mean_b", "relative", "unit")}
    withheld = {"withheld": finding["withheld"]} if verdict == INCONCLUSIVE else {}
    return {"verdict": verdict, **numbers, **about, **{k: v for k, v in withheld.items() if v}}
