"""What would decide an open finding, as keys of `params.yaml`."""

import math
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from svib.evaluation.attack_records import TEXT_NORMS
from svib.evaluation.config import FEWEST_AT_A_LOOK, Comparisons
from svib.evaluation.intervals import Estimate
from svib.evaluation.measures import Measure
from svib.evaluation.outcomes import CAPPED, MASKED, MOST_GROWTH, UNCONVERGED, Interval, Rule
from svib.objectives.grid import MOST_SEEDS

FRESH_SEEDS = "comparisons.seeds"
# Deviations of a difference by seed, by example and residual, as on `digits`. Those of a distance
# are shares of its mean.
USUAL_ACCURACY, USUAL_DISTANCE = (0.01, 0.07, 0.2), (0.035, 0.17, 0.25)


class Size(NamedTuple):
    """A finding rests on `examples` of the `available` ones. If they are dealt, each seed has
    `each`. `seeds_key` is None where the measure takes no more seeds."""

    examples: int
    available: int
    each: int
    seeds_key: str | None


def needs(found: Interval, withheld: str | None, size: Size) -> dict[str, Any]:
    """`set` has keys with their values, and None where there is no estimate. `work` is how many
    times as large the test would be, and `test_examples` how many labelled ones it takes."""
    measure = found.rule.measure
    attack = f"attacks.{(measure.threat and measure.threat.family) or '*'}"
    if withheld == CAPPED:
        cap = measure.threat and measure.threat.budget
        return {"set": {f"{attack}.cap": cap and 2 * cap}}
    if withheld in (MASKED, UNCONVERGED):
        effort = "candidates" if measure.unit in TEXT_NORMS else "steps"
        return {"set": {f"{attack}.{effort}" if withheld == UNCONVERGED else "attacks": None}}
    if (seeds := found.estimate.seeds) < 2:
        return {"set": {size.seeds_key or FRESH_SEEDS: FEWEST_AT_A_LOOK}}
    if size.seeds_key == FRESH_SEEDS:  # A larger budget has every look.
        found = found._replace(rule=replace(found.rule, tries=len(Comparisons().looks)))
    more_seeds, more_examples = _factors(found, size)
    if math.isinf(more_seeds * more_examples):
        return {"set": {_examples_key(measure, attack, size): None}}
    keys: dict[str, int] = {}
    if more_seeds > 1 and size.seeds_key:
        keys[size.seeds_key] = math.ceil(seeds * more_seeds)
    if measure.threat and more_examples > 1:
        keys[f"{attack}.examples"] = _round_up((size.each or size.examples) * more_examples)
    wanted = _round_up(size.examples * more_examples * (more_seeds if size.each else 1))
    if is_short := wanted > size.available:
        keys[f"data.{measure.split}"] = wanted
    work = {"work": round(more_seeds * more_examples, 1)}
    return {"set": keys, **work, **({"test_examples": wanted} if is_short else {})}


def usual_examples(rule: Rule, seeds: int) -> int:
    """How many test examples would decide a small difference in accuracy, on usual data."""
    by_seed, by_example, residual = np.square(USUAL_ACCURACY)
    parts = by_seed / seeds, by_example / 100, residual / seeds / 100
    found = Estimate(
        rule.margin.size / 4, *parts, seeds - 1, seeds, 100, by_example + residual / seeds
    )
    times = Interval(rule, found, 1).growth(lambda times: (1, times))
    return _round_up(100 * min(times, MOST_GROWTH))


def usual_seeds(rule: Rule, each: int) -> int:
    """The same for the seeds of a distance, with so many examples each."""
    by_seed, *others = np.square(USUAL_DISTANCE)
    found = Estimate(
        rule.margin.size / 4, (by_seed + sum(others) / each) / 2, 0, 0, 1, 2, 2 * each, 0
    )
    times = Interval(rule, found, 1).growth(lambda times: (times, times))
    return math.ceil(2 * min(times, MOST_GROWTH))


def _factors(found: Interval, size: Size) -> tuple[float, float]:
    """Of seeds and of examples. Seeds come first, since they need no more labels."""
    room = max(1, MOST_SEEDS / found.estimate.seeds)
    if size.each:  # More seeds bring more examples, and more examples steady each seed's mean.
        times = found.growth(lambda times: (times, times))
        return (min(times, room), max(1, times / room)) if size.seeds_key else (1, times)
    if size.seeds_key and (times := found.growth(lambda times: (times, 1))) <= room:
        return times, 1
    alone = found.growth(lambda times: (1, times))
    both = found.growth(lambda times: (min(times, room), times))
    return (1, alone) if alone <= 1.5 * both or not size.seeds_key else (min(both, room), both)


def _examples_key(measure: Measure, attack: str, size: Size) -> str:
    has_more = measure.threat and size.examples < size.available
    return f"{attack}.examples" if has_more else f"data.{measure.split}"


def _round_up(count: float) -> int:
    """To two digits."""
    step = 10 ** max(0, int(math.log10(count)) - 1)
    return int(math.ceil(count / step) * step)
