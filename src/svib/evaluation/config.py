"""A task's `comparisons` section: the pairs, their margins, and the budget of seeds."""

import math
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import count, islice
from typing import Annotated, Any, NamedTuple

from pydantic import BeforeValidator, Field

from svib.core.section import BadKey, Count, Section, choices, typed_number
from svib.evaluation.measures import QUANTITIES, Margin, Measure, Threat
from svib.objectives.grid import MOST_SEEDS

PAPER_PAIRS = (("svib", "vib"), ("svib", "vceb"))
# With fewer seeds, a look would spend its share of the level on a very wide interval.
FEWEST_AT_A_LOOK = 5
FIRST_FRESH_SEED = 1000


class Typed(NamedTuple):
    """A margin as it was written."""

    size: float
    is_percent: bool


def _margin(value: Any) -> Typed:
    size = typed_number(value)
    if type(size) not in (int, float) or not 0 < size < math.inf:
        raise ValueError(f"should be a number above 0 or a share such as 10%, not {value!r}")
    return Typed(float(size), "%" in str(value))


def _pairs(value: Any) -> Any:
    is_listed = isinstance(value, list | tuple) and len(value) > 0
    if not is_listed or any(not isinstance(p, list | tuple) or len(p) != 2 for p in value):
        raise ValueError("should list pairs of objectives, such as [[svib, mle], [svib, vib]]")
    return tuple(map(tuple, value))


class Comparisons(Section):
    pairs: Annotated[tuple[tuple[str, str], ...] | None, BeforeValidator(_pairs)] = None
    margins: dict[str, Annotated[Typed, BeforeValidator(_margin)]] = Field(default_factory=dict)
    seeds: Annotated[Count, Field(ge=2, le=MOST_SEEDS)] = 40

    @property
    def looks(self) -> list[int]:
        """How many fresh seeds there are each time that the run may stop."""
        early = (math.ceil(self.seeds / share) for share in (4, 2))
        return [*(seeds for seeds in early if seeds >= FEWEST_AT_A_LOOK), self.seeds]

    def fresh_seeds(self, used: Collection[int]) -> list[int]:
        return list(islice((s for s in count(FIRST_FRESH_SEED) if s not in used), self.seeds))

    def pairs_of(self, objectives: Sequence[str]) -> list[tuple[str, str]]:
        usual = [*((name, "mle") for name in objectives if name != "mle"), *PAPER_PAIRS]
        return list(self.pairs or (pair for pair in usual if set(pair) <= set(objectives)))

    def margin(self, measure: Measure) -> Margin | None:
        """A percentage is of the second side's mean, unless the measure is a share itself."""
        if (typed := self.margins.get(measure.column)) is None:
            return QUANTITIES[measure.quantity].margin
        return Margin(typed.size, typed.is_percent and measure.unit != "share")

    def check(self, objectives: Sequence[str], attacks: Mapping[str, Any]) -> None:
        """Against the grid, and against what a task with these `attacks` can measure."""
        for place, (a, b) in enumerate(pairs := self.pairs or ()):
            for name in (name for name in (a, b) if name not in objectives):
                raise BadKey(
                    "comparisons.pairs", f"the grid has no {name}; {choices(name, objectives)}"
                )
            if a == b or {a, b} in map(set, pairs[:place]):
                problem = f"{a} with itself" if a == b else f"{a} and {b} twice"
                raise BadKey("comparisons.pairs", f"compares {problem}; remove that pair")
        known = {measure.column: measure for measure in _possible(attacks)}
        for column, typed in self.margins.items():
            key = f"comparisons.margins.{column}"
            if re.fullmatch(r"worst_.+_accuracy", column):
                known[column] = Measure()
            if column not in known:
                raise BadKey(key, f"is no measure of this task; {choices(column, known)}")
            if known[column].unit == "share" and typed.size >= 1:
                raise BadKey(key, "should be a share below 1; write 0.01 for one point")


def _possible(attacks: Mapping[str, Any]) -> Iterator[Measure]:
    clean = ("accuracy", "balanced_accuracy", "log_likelihood", "calibration_error")
    yield from (*map(Measure, clean), Measure(split="shifted"))
    for name, attack in attacks.items():
        targeted = ["success", "distance"] * (attack.target_class() is not None)
        usual = ["accuracy", "retained", *targeted]
        for quantity in ["mean_distance"] if attack.access == "distance" else usual:
            yield from (Measure(quantity, threat=Threat(v, "any")) for v in attack.variants(name))
