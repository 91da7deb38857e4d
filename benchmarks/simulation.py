"""The error rates and the power of findings, on simulated studies with selection and growth.

    python3 run.py python benchmarks/simulation.py [--studies N]

Each head has its own luck, which it keeps from validation to test data. The best of three settings
on five seeds is tested on fresh ones, look by look, by the pipeline's own rules.
"""

import argparse
from collections import Counter
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from svib.attacks.distance.dealing import dealt_rows
from svib.core.text import text_table
from svib.evaluation.config import Comparisons
from svib.evaluation.measures import ACCURACY, POINT, TENTH, Measure, Threat
from svib.evaluation.needs import FRESH_SEEDS, Size, needs
from svib.evaluation.outcomes import Paired, Rule, interval

DISTANCE = Measure("mean_distance", threat=Threat("nearest", "linf", 1.0, "nearest"))
SETTINGS, GRID_SEEDS, VALIDATION, EACH, CLASSES = 3, 5, 500, 10, 10
# Of a head's score on an example: the deviations that belong to the head, to the example and
# objective, and to neither. The rest is the example's. They give the disagreements of `digits`.
LUCK, TASTE, NOISE = 0.04, 0.12, 0.2
# The same of the logarithm of a distance, and the deviation of the example's own.
LOG_LUCK, LOG_TASTE, LOG_NOISE, LOG_EXAMPLE = 0.025, 0.1, 0.13, 0.6
CAP = float(np.exp(LOG_EXAMPLE * ndtri(0.8)))
# What an audit takes off a distance, and that share's skew.
AUDIT_MEAN, AUDIT_SHAPE = 0.025, 0.4


class Case(NamedTuple):
    """`gain` is the true difference in margins. Without `fresh` seeds, the test takes those
    that selected."""

    measure: Measure
    gain: float
    examples: int = 2500
    accuracy: float = 0.9
    fresh: bool = True


class World:
    """Examples, on which the heads of two objectives are drawn."""

    def __init__(self, random, case, count):
        self.random, self.case, self.labels = random, case, np.arange(count) % CLASSES
        self.ease, self.reach = random.normal(size=(2, count))
        self.tastes = random.normal(size=(2, 2, count))

    def heads(self, side, rows, boost, luck):
        """Values [seeds, examples] on `rows`. `boost` raises the score, or else the distance."""
        noise = self.random.normal(size=(2, *rows.shape))
        score = np.sqrt(1 - LUCK**2 - TASTE**2 - NOISE**2) * self.ease[rows] + LUCK * luck
        score += TASTE * self.tastes[0, side][rows] + NOISE * noise[0]
        if self.case.measure == ACCURACY:
            return (score + ndtri(self.case.accuracy) + boost > 0).astype(float)
        log = LOG_EXAMPLE * self.reach[rows] + LOG_LUCK * luck + LOG_NOISE * noise[1]
        log += LOG_TASTE * self.tastes[1, side][rows] + boost
        return np.exp(log).clip(max=CAP) * (score + ndtri(self.case.accuracy) > 0)


def boost_for(case):
    """What gives the second objective exactly the case's gain, or its rival the same loss."""
    if case.measure == ACCURACY:
        return ndtri(case.accuracy) - ndtri(case.accuracy - case.gain * POINT.size)
    spread = np.linalg.norm([LOG_LUCK, LOG_TASTE, LOG_NOISE, LOG_EXAMPLE])
    logs, boosts = spread * ndtri((np.arange(4000) + 0.5) / 4000), np.linspace(0, 1, 201)
    means = np.exp(logs + boosts[:, None]).clip(max=CAP).mean(1)
    return np.interp(1 + case.gain * TENTH.size, means / means[0], boosts)


def study(random, case, boost, dealt, seeds=40):
    """Its finding. The settings are equally good, so only luck selects one."""
    boosts = (0, -boost) if case.measure == ACCURACY else (boost, 0)
    val, rows = World(random, case, VALIDATION), np.tile(np.arange(VALIDATION), (GRID_SEEDS, 1))
    lucks = random.normal(size=(SETTINGS, GRID_SEEDS, 1))
    selected = max(lucks, key=lambda luck: val.heads(0, rows, boosts[0], luck).mean())
    looks = Comparisons(seeds=seeds).looks if case.fresh else [seeds := GRID_SEEDS]
    world, lucks = World(random, case, case.examples), random.normal(size=(2, seeds, 1))
    lucks[0] = lucks[0] if case.fresh else selected
    rows = (
        dealt[:seeds] if case.measure == DISTANCE else np.tile(np.arange(case.examples), (seeds, 1))
    )
    sides = [world.heads(side, rows, boosts[side], lucks[side]) for side in (0, 1)]
    if case.measure == ACCURACY:
        grids, labels, margin, shifts = np.array(sides), None, POINT, np.zeros(seeds)
    else:
        taken, columns = np.unique(rows, return_inverse=True)
        grids = np.full((2, seeds, len(taken)), np.nan)
        grids[:, np.arange(seeds)[:, None], columns] = sides
        labels, margin = world.labels[taken], TENTH
        shorter = random.gamma(AUDIT_SHAPE, AUDIT_MEAN / AUDIT_SHAPE, (2, seeds))
        shifts = shorter[1] * sides[1][:, 0] - shorter[0] * sides[0][:, 0]
    for count in looks:
        rule = Rule(
            case.measure, margin, len(looks) if case.fresh else SETTINGS, shifts[:count].mean()
        )
        if (found := interval(Paired(*grids[:, :count], labels), rule)).outcome != "undecided":
            break
    return found


def dealt_for(case, seeds=40):
    labels = np.arange(case.examples) % CLASSES
    return np.array([dealt_rows(labels, place, EACH) for place in range(seeds)])


def shares(case, studies):
    """Of the studies, by outcome."""
    random, boost, dealt = np.random.default_rng(0), boost_for(case), dealt_for(case)
    found = Counter(study(random, case, boost, dealt).outcome for _ in range(studies))
    return {name: found[name] / studies for name in ("better", "worse", "equivalent", "undecided")}


def followed(case, seeds, studies):
    """Of the studies that end undecided, the shares that new ones decide at half, at all and at
    twice the seeds and examples that they ask for."""
    random, boost, decided = np.random.default_rng(0), boost_for(case), []
    while len(decided) < studies:
        found = study(random, case, boost, dealt_for(case, seeds), seeds)
        if found.outcome != "undecided":
            continue
        each = EACH * (case.measure == DISTANCE)
        size = Size(
            min(case.examples, seeds * each) or case.examples, case.examples, each, FRESH_SEEDS
        )
        keys, row = needs(found, None, size)["set"], []
        if None in keys.values():
            continue
        for times in (0.5, 1, 2):
            more = int(np.clip(times * keys.get(FRESH_SEEDS, seeds / times), seeds, 200))
            count = int(max(case.examples, times * keys.get("data.test", 0)))
            larger = case._replace(examples=min(count, 50_000))
            row.append(
                study(random, larger, boost, dealt_for(larger, more), more).outcome != "undecided"
            )
        decided.append(row)
    return np.mean(decided, axis=0)


CASES = [
    *(Case(measure, gain) for measure in (ACCURACY, DISTANCE) for gain in (0, 1, 2)),
    *(Case(measure, 0, fresh=False) for measure in (ACCURACY, DISTANCE)),
    *(
        Case(measure, gain, examples, 0.99)
        for measure in (ACCURACY, DISTANCE)
        for examples in (50, 150, 500)
        for gain in (0, 1)
    ),
]

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--studies", type=int, default=1000)
    studies = parser.parse_args().studies
    rows = [
        ["measure", "gain, in margins", "test examples", "accuracy", "fresh", *shares(CASES[0], 1)]
    ]
    for case in CASES:
        found = [f"{share:.1%}" for share in shares(case, studies).values()]
        rows.append([case.measure.quantity, *(f"{value:g}" for value in case[1:]), *found])
    print(text_table(rows), flush=True)
    for case, seeds in [(Case(ACCURACY, 0.3, 300), 40), (Case(DISTANCE, 0.3), 5)]:
        found = ", ".join(f"{share:.0%}" for share in followed(case, seeds, studies // 5))
        print(f"{case.measure.quantity}, decided at half, all and twice the estimate: {found}")
