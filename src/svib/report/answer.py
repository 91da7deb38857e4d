"""The few sentences that a report opens with."""

from collections.abc import Iterator
from typing import Any

from svib.evaluation.measures import ACCURACY, Measure
from svib.evaluation.outcomes import UNDECIDED
from svib.evaluation.sentences import amount, cure, is_number, outcome_words, shown, why_open
from svib.objectives.looks import objective_label
from svib.report.results import Results


def answer(results: Results) -> list[str]:
    """Of the pairs with the usual rival. The tables have the rest."""
    found = [finding for measure in results.main for finding in results.findings_on(measure)]
    rival, sentences = results.rival, []
    for measure in results.main:
        findings = [f for f in results.findings_on(measure) if f["b"] == rival]
        clauses = "; ".join(
            f"{objective_label(f['a'])} is {outcome_words(f)}"
            + f", {amount(f)}" * is_number(f["low"])
            for f in findings
        )
        sentences.append(f"{subject(measure)}, against {objective_label(rival)}: {clauses}.")
    margins = {f["measure"]: shown(f, "margin", True) for f in found if is_number(f["margin"])}
    within = f" Equivalent means within {' and '.join(margins.values())}." * bool(margins)
    scope = f"The 95% intervals cover seeds and examples, and hold for {found[0]['holds_for']}."
    return [*sentences, scope + within, *_open(results, found)]


def subject(measure: Measure) -> str:
    if measure == ACCURACY:
        return "In clean accuracy"
    if measure.is_mean_distance and measure.threat:
        return (
            f"In robustness, as the mean distance to the nearest mistake ({measure.unit}, up to "
            f"{measure.threat.budget:g})"
        )
    return f"In {measure.label}"


def pair_label(finding: dict[str, Any]) -> str:
    return f"{objective_label(finding['a'])} - {objective_label(finding['b'])}"


def about_audit(results: Results) -> Iterator[str]:
    for measure in (measure for measure in results.measures if measure.is_mean_distance):
        shorter, capped = dict[str, float](), dict[str, float]()
        for finding in (f for f in results.findings_on(measure) if "audit_a" in f):
            for side in "ab":
                shorter.setdefault(objective_label(finding[side]), finding[f"audit_{side}"])
                capped.setdefault(objective_label(finding[side]), finding[f"at_cap_{side}"])
        if shorter and measure.threat:
            yield (
                f"Audit of {measure.threat.name}: several times the effort and a second method "
                f"shortened the distances of {_shares(shorter, 1)}. The intervals allow for that. "
                f"At the cap: {_shares(capped, 0)}."
            )


def _shares(shares: dict[str, float], digits: int) -> str:
    return ", ".join(f"{name} {share:.{digits}%}" for name, share in shares.items())


def _open(results: Results, findings: list[dict[str, Any]]) -> Iterator[str]:
    """What would decide all the open findings of each measure."""
    for measure in results.main:
        left = [f for f in findings if f["measure"] == measure.column and f["outcome"] == UNDECIDED]
        for finding in (f for f in left if f["withheld"]):
            yield f"{pair_label(finding)} in {measure.label}: {why_open(finding)}"
        if wanted := [f["needs"] for f in left if not f["withheld"]]:
            keys: dict[str, Any] = {}
            for key, value in (item for each in wanted for item in each["set"].items()):
                keys[key] = max(value or 0, keys.get(key) or 0) or None
            most = {
                field: max(values)
                for field in ("work", "test_examples")
                if (values := [each[field] for each in wanted if field in each])
            }
            pairs = ", ".join(pair_label(f) for f in left if not f["withheld"])
            yield f"Undecided in {measure.label}: {pairs}. {cure(most | {'set': keys})}"
