"""The searches behind a finding, as records: each head's own, each pair's, and the audit's."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from svib.attacks.distance.attack import Distance
from svib.attacks.distance.dealing import audited_rows, dealt_rows
from svib.attacks.distance.judge import Wanted
from svib.attacks.records import COLUMNS, described
from svib.attacks.results import Result
from svib.data.examples import Examples

# The cap is this quantile of MLE's distances on validation data. A cap that comes out low by chance
# withholds findings, so it takes several times the usual examples.
CAP_QUANTILE, TIMES_FOR_CAP, FEWEST_FOR_CAP, MOST_FOR_CAP = 0.8, 3, 30, 300

Compute = Callable[[str, Distance, str, Sequence[Wanted]], list[Result]]
"""From a label, the attack and the name of a split."""


@dataclass(frozen=True)
class Survey:
    """Its methods take rows of the index of heads. Among those, a seed's rank says which examples
    it is dealt."""

    name: str
    attack: Distance
    splits: Mapping[str, Examples]
    compute: Compute

    def with_cap(self, baseline: pd.DataFrame) -> Self:
        """With `auto` replaced by a number. `baseline` are MLE's heads."""
        if self.attack.cap != "auto":
            return self
        wanted = self.wanted(baseline, "val", self.examples_for_cap(len(baseline)))
        table = self.records(wanted, self._run("cap", self.attack, "val", wanted), "val")
        table = table[table["distance"].notna()]
        found = table["distance"][table["prediction"] != table["label"]].sort_values()
        # A failed search lies beyond every success.
        rank = min(math.ceil(CAP_QUANTILE * len(table)), len(found))
        cap = float(f"{found.iloc[rank - 1]:.2g}") if rank else 0
        # Counts tie often, and those at the quantile should lie below the cap too.
        cap += self.attack.is_on_text
        return replace(self, attack=self.attack.model_copy(update={"cap": cap or 1.0}))

    def examples_for_cap(self, heads: int) -> int:
        usual = math.inf if self.attack.examples == "all" else self.attack.examples
        wanted = np.clip(TIMES_FOR_CAP * usual, FEWEST_FOR_CAP / heads, MOST_FOR_CAP / heads)
        return math.ceil(float(wanted))

    def on_validation(self, heads: pd.DataFrame) -> pd.DataFrame:
        wanted = self.wanted(heads, "val")
        results = self._run("selection", self.attack.quick(), "val", wanted)
        return self.records(wanted, results, "val")

    def on_test(
        self, heads: pd.DataFrame, pairs: Sequence[Sequence[str]] = ()
    ) -> Iterator[pd.DataFrame]:
        """With `pairs` of objectives, their heads are audited and try each other's mistakes."""
        wanted = self.wanted(heads, "test")
        results = self._run("test", self.attack, "test", wanted)
        yield self.records(wanted, results, "test")
        if not pairs:
            return
        own = {each[:2]: result for each, result in zip(wanted, results, strict=True)}
        if offers := list(self._offers(heads, pairs, own)):
            sources, offered = zip(*offers, strict=True)
            found = self.records(offered, self._run("pairs", self.attack, "test", offered), "test")
            yield found.assign(split="pair", source=pd.array(sources, "string"))
        again = self.audited(heads[heads["objective"].isin(np.ravel(pairs))], heads)
        found = self.records(
            again, self._run("audit", self.attack.thorough(), "test", again), "test"
        )
        yield found.assign(split="audit")

    def wanted(self, heads: pd.DataFrame, split: str, count: int | str = 0) -> list[Wanted]:
        dealt = self._dealt(heads, split, count or self.attack.examples)
        keep = self.attack.keep * (split == "test" and not self.attack.is_on_text)
        return [
            Wanted(head, row, place == 0 and turn < keep)
            for head, (place, rows) in dealt.items()
            for turn, row in enumerate(rows.tolist())
        ]

    def audited(self, heads: pd.DataFrame, among: pd.DataFrame) -> list[Wanted]:
        dealt = self._dealt(among, "test", self.attack.examples)
        return [
            Wanted(head, row)
            for head in heads["head"]
            for row in audited_rows(*dealt[head][::-1]).tolist()
        ]

    def _dealt(
        self, heads: pd.DataFrame, split: str, count: int | str
    ) -> dict[str, tuple[int, NDArray[Any]]]:
        """By head, its seed's place and rows."""
        places = heads["seed"].rank(method="dense").astype(int) - 1
        labels = self.splits[split].labels
        rows = {place: dealt_rows(labels, place, count) for place in set(places)}
        return {head: (p, rows[p]) for head, p in zip(heads["head"], places, strict=True)}

    def _offers(
        self, heads: pd.DataFrame, pairs: Sequence[Sequence[str]], own: dict[Any, Result]
    ) -> Iterator[tuple[str, Wanted]]:
        """Each with the head that it comes from."""
        names = {(row.objective, row.seed): row.head for row in heads.itertuples()}
        sources: dict[str, dict[str, None]] = {}
        for (objective, seed), head in names.items():
            others = (b if a == objective else a for a, b in pairs if objective in (a, b))
            sources[head] = {names[o, seed]: None for o in others if (o, seed) in names}
        for (head, row), mine in own.items():
            for source in sources.get(head, ()) if mine["start"][0] is not None else ():
                limit, theirs = self._nearest(mine), own[source, row]
                # A text is tried as it is, and a direction at any length.
                is_of_use = not self.attack.is_on_text or self._nearest(theirs) < limit
                if theirs["start"][0] is not None and is_of_use:
                    limit = min(limit, self.attack.limit)
                    yield source, Wanted(head, row, False, theirs["start"][0], limit)

    @staticmethod
    def _nearest(result: Result) -> float:
        is_fooled = result["prediction"][0] != result["clean_prediction"][0]
        return float(result["distance"][0]) if is_fooled else math.inf

    def _run(self, purpose: str, attack: Distance, split: str, wanted: Any) -> list[Result]:
        return self.compute(f"{self.name}, {purpose}", attack, split, wanted)

    def records(self, wanted: Sequence[Wanted], results: list[Result], split: str) -> pd.DataFrame:
        examples = self.splits[split]
        rows, none = [each.row for each in wanted], np.full(1, None)
        cells = {
            "norm": self.attack.norm,
            "budget": float(self.attack.limit),
            "head": [each.head for each in wanted],
            "example": examples.ids[rows],
            "label": examples.labels[rows],
            **{
                c: np.concatenate([r.get(c, none) for r in results])
                for c in (*COLUMNS, "changeable")
            },
        }
        return described(self.name, self.attack, examples, cells).assign(split=split)
