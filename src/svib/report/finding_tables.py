"""The findings and the verdict as tables."""

from collections.abc import Sequence
from typing import Any

from svib.evaluation.measures import Measure
from svib.evaluation.outcomes import CAPPED, MASKED, UNCONVERGED, UNQUALIFIED
from svib.evaluation.sentences import amount, is_number, outcome_words, shown
from svib.evaluation.verdict import overall
from svib.objectives.looks import objective_label
from svib.report.answer import pair_label
from svib.report.markup import Cell, Table
from svib.report.results import Results

WITHHELD = {
    UNQUALIFIED: "no qualified setting",
    MASKED: "a masking check failed",
    CAPPED: "too many at the cap",
    UNCONVERGED: "the search has not converged",
}


def findings_table(results: Results, measures: Sequence[Measure]) -> Table:
    rows: list[list[Cell]] = [
        [
            measure.label,
            pair_label(finding),
            outcome_words(finding) + _withheld(finding),
            amount(finding),
            shown(finding, "margin", True),
            *(f"{finding.get(count, 0):,}" for count in ("seeds", "examples")),
            f"{finding['p_holm']:.3f}",
        ]
        for measure in measures
        for finding in results.findings_on(measure)
    ]
    header = ["measure", "pair", "outcome", "difference (95%)", "margin", "seeds", "examples"]
    caption = "Paired differences between the selected settings, on test data."
    return Table(caption, [*header, "p, Holm"], rows, labels=3)


def attacks_table(results: Results) -> Table:
    """The converged searches first, and then the other attacks. A worst case only stands in."""
    measures = [measure for measure in results.attacked if results.findings_on(measure)]
    measures = [
        measure for measure in measures if not (results.distances and measure.is_worst_case)
    ]
    rows: list[list[Cell]] = []
    header = ["attack", "examples"]
    for measure in sorted(measures, key=lambda measure: not measure.is_mean_distance):
        findings = [f for f in results.findings_on(measure) if f["b"] == results.rival]
        header[2:] = map(pair_label, findings)
        count = max(finding.get("examples", 0) for finding in findings)
        cells = (f["outcome"] + f", {amount(f)}" * is_number(f["low"]) for f in findings)
        rows.append(
            [measure.label + ", converged" * measure.is_mean_distance, f"{count:,}", *cells]
        )
    return Table("What each attack says of robustness.", header, rows, labels=len(header))


def verdict_table(results: Results) -> Table:
    """For each pair of each claim. The parts of a pair are its measures."""
    rows: list[list[Cell]] = []
    for claim in results.verdict["claims"]:
        sides = [claim[under]["parts"] for under in ("paper", "worst_case")]
        for place, (a, b) in enumerate(dict.fromkeys((p["a"], p["b"]) for s in sides for p in s)):
            verdicts = [overall([p for p in s if (p["a"], p["b"]) == (a, b)]) for s in sides]
            pair = f"{objective_label(a)} over {objective_label(b)}"
            rows.append([claim["claim"] * (not place), pair, *verdicts])
    header = ["claim", "pair", "paper's attacks", _strongest(results)]
    return Table("The paper's claims, pair by pair.", header, rows, labels=4)


def claims_table(results: Results) -> Table:
    rows: list[list[Cell]] = [
        [
            str(number),
            label,
            results.by_column[part["measure"]].label,
            f"{objective_label(part['a'])} over {objective_label(part['b'])}",
            part["verdict"] + _withheld(part),
            amount(part),
        ]
        for number, claim in enumerate(results.verdict["claims"], 1)
        for under, label in {"paper": "paper's", "worst_case": _strongest(results)}.items()
        for part in claim[under]["parts"]
        if "difference" in part and (under == "paper" or claim[under] != claim["paper"])
    ]
    header = ["claim", "attacks", "measure", "pair", "verdict", "difference (95%)"]
    return Table("The evidence for each claim.", header, rows, labels=5)


def _strongest(results: Results) -> str:
    return "converged" if results.main[0].is_mean_distance else "worst case"


def _withheld(fields: dict[str, Any]) -> str:
    return f": {WITHHELD[fields['withheld']]}" if fields.get("withheld") else ""
