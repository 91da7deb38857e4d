"""Findings in plain words."""

import math
from collections.abc import Mapping
from typing import Any

from svib.evaluation.measures import Measure
from svib.evaluation.outcomes import (
    CAPPED,
    EQUIVALENT,
    MASKED,
    UNCONVERGED,
    UNDECIDED,
    UNQUALIFIED,
    side_of_zero,
)
from svib.objectives.looks import objective_label

type Fields = Mapping[str, Any]


def scale_of(finding: Fields) -> tuple[float, str]:
    """What a finding's numbers are multiplied by where they are shown, and their unit then."""
    if finding["relative"] and is_number(finding["mean_b"]) and finding["mean_b"]:
        return 100 / abs(finding["mean_b"]), "%"
    return (100, " points") if finding["unit"] == "share" else (1, f" {finding['unit']}")


def is_number(value: float | None) -> bool:
    return value is not None and math.isfinite(value)


def shown(finding: Fields, field: str, unit: bool = False) -> str:
    if not is_number(value := finding[field]):
        return "n/a"
    scale, name = scale_of(finding)
    if field == "margin":
        text = f"{scale * value:.3g}"
        return text + (name.removesuffix("s") if text == "1" else name) * unit
    # Which side of zero an interval ends on decides an outcome.
    digits = {"%": ".1f", " points": ".2f"}.get(name, ".3g")
    form = digits if not value or float(format(scale * value, digits)) else ".1g"
    return format(scale * value, f"+{form}") + name * unit


def amount(finding: Fields) -> str:
    """The difference with its interval."""
    ends = f"{shown(finding, 'low')} to {shown(finding, 'high')}"
    return f"{shown(finding, 'difference', True)} ({ends})"


def outcome_words(finding: Fields) -> str:
    if (outcome := finding["outcome"]) == EQUIVALENT:
        side = side_of_zero(finding["low"], finding["high"], finding["higher_is_better"])
        return outcome if side == UNDECIDED else f"{outcome} ({side}, by less than the margin)"
    is_bound = outcome != UNDECIDED and finding.get("lower_bound")
    return f"{outcome} (a lower bound, given the cap)" if is_bound else str(outcome)


def sentence(finding: Fields, measure: Measure) -> str:
    pair = f"{objective_label(finding['a'])} against {objective_label(finding['b'])}"
    if finding["withheld"] == UNQUALIFIED:
        return f"{pair} in {measure.label} is undecided. {why_open(finding)}"
    numbers = f"{amount(finding)}, with a margin of {shown(finding, 'margin', True)}"
    text = f"{pair} in {measure.label} is {outcome_words(finding)}; the difference is {numbers}."
    return f"{text} {why_open(finding)}" if finding["outcome"] == UNDECIDED else text


def why_open(finding: Fields) -> str:
    """Of an undecided finding, with the cure."""
    if (withheld := finding["withheld"]) == UNQUALIFIED:
        return (
            "One side has no qualified setting that was measured. Try weaker ones, or more epochs."
        )
    if withheld == MASKED:
        return "It is withheld, since a masking check failed. Give the attacks more steps."
    keys = cure(finding["needs"])
    if withheld == CAPPED:
        share = max(finding["at_cap_a"], finding["at_cap_b"])
        return f"It is withheld, since {share:.0%} of the examples lie at the cap. {keys}"
    if withheld == UNCONVERGED:
        doubts = [
            f"{objective_label(finding[side])} {why}" for side, why in finding["doubts"].items()
        ]
        moved = f"the audit moved the difference by {shown(finding, 'audit_shift', True)}"
        return f"It is withheld, since {' and '.join(doubts) or moved}. {keys}"
    return keys


def cure(needs: Fields) -> str:
    steps = " and ".join(
        f"raise {key}"
        if value is None
        else f"set {key} to {value:g}" + " seeds" * (key == "grid.seeds")
        for key, value in needs["set"].items()
    )
    if "test_examples" in needs:
        return f"That takes about {needs['test_examples']:,} labelled test examples: {steps}."
    if "work" in needs:
        return f"That takes about {needs['work']:g} times the work: {steps}."
    return f"{steps[0].upper()}{steps[1:]}."
