"""Outcomes that the attack behind them cannot carry."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from svib.evaluation.distances import MOST_AT_CAP, Side
from svib.evaluation.measures import Measure
from svib.evaluation.outcomes import (
    BETTER,
    CAPPED,
    EQUIVALENT,
    MASKED,
    UNCONVERGED,
    UNDECIDED,
    WORSE,
    Interval,
    side_of_zero,
)


def upheld(
    found: Interval, sides: Sequence[Side], masked: Sequence[bool]
) -> tuple[str, str | None]:
    """The outcome, and why one was withheld. A weak search only flatters, so a side that loses in
    spite of it has lost."""
    outcome = found.outcome
    is_capped = outcome == EQUIVALENT and any(side.at_cap > MOST_AT_CAP for side in sides)
    if is_capped and (outcome := side_of_zero(*found.ends)) == UNDECIDED:
        return UNDECIDED, CAPPED
    flattered = {BETTER: [0], WORSE: [1], EQUIVALENT: [0, 1]}.get(outcome, [])
    if masked and any(masked[side] for side in flattered):
        return UNDECIDED, MASKED
    if sides and any(sides[side].doubt for side in flattered):
        return UNDECIDED, UNCONVERGED
    unshifted = found._replace(rule=replace(found.rule, shift=0))
    return outcome, UNCONVERGED if outcome == UNDECIDED != unshifted.outcome else None


def about_search(measure: Measure, found: Interval, sides: Sequence[Side]) -> dict[str, Any]:
    assert measure.threat
    about = {
        f"{name}_{letter}": getattr(side, name)
        for name in ("at_cap", "helped", "audit")
        for letter, side in zip("ab", sides, strict=True)
    }
    return {
        "cap": measure.threat.budget,
        **about,
        "audit_shift": found.rule.shift,
        "lower_bound": sides[found.estimate.mean < 0].at_cap > MOST_AT_CAP,
        "doubts": {letter: s.doubt for letter, s in zip("ab", sides, strict=True) if s.doubt},
    }
