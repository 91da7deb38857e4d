"""The fewest edits or swapped words that make a head go wrong, after Charmer (Rocamora et al.
2024): take the best single change by the margin, score again, and at last undo what is not needed.
"""

import math
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice, starmap
from typing import Any, NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from svib.attacks.distance.changes import (
    Changes,
    alphabet_of,
    edits,
    joined,
    parts_of,
    swaps,
    tokens_of,
)
from svib.attacks.distance.guesses import Group, Guesses
from svib.attacks.proposals import Assignment
from svib.attacks.text.queries import Memory, answer, ask
from svib.data.pairs import JOINT
from svib.models.backbones.text import TextBackbone
from svib.models.classifier import Classifiers
from svib.numerics.precision import computing_in

# Where there is no cap.
MOST_CHANGES = 64
# A text with fewer tokens gets more candidates for the same work, and with few the whole alphabet.
USUAL_TOKENS, FEW_TOKENS = 128, 32
# Of a round's candidates, the share that may change one part.
MOST_A_PART = 1 / 16
# Deleting tokens brings the next parts into the model's view.
BEYOND = 2

Change = tuple[int, str]
"""A part's place, and what it becomes."""


class Draft(NamedTuple):
    """`changes` in the order in which they were made, and the wrong class's lead after them."""

    changes: tuple[Change, ...]
    lead: float


class TextSearch:
    """One head on one text. The heads of a text share `memory`, and so their passes."""

    def __init__(
        self,
        classifiers: Classifiers,
        work: Assignment[list[str]],
        head: int,
        row: int,
        norm: str,
        memory: Memory,
    ) -> None:
        self._classifiers, self._work, self._memory = classifiers, work, memory
        self._head, self._row, self._norm, self._label = head, row, norm, int(work.labels[row])
        self._tokenize = cast(TextBackbone, classifiers.backbone).tokenize
        self._parts = parts_of(work.inputs[row], norm)
        self._visible, self._length = self._in_view()
        # What each change gained when it was last scored.
        self._gains: dict[tuple[str, Change], float] = {}
        self.queries, self.largest = 0, math.nan

    def run(self, cap: float, candidates: int, second_method: bool = False) -> str:
        """A mistake, or else its best attempt."""
        width = candidates * max(1, USUAL_TOKENS // self._length)
        whole = second_method or self._length <= FEW_TOKENS
        self._alphabet = alphabet_of(self._work.inputs[self._row], whole)
        (clean,) = self._scored([()])
        limit = MOST_CHANGES if math.isinf(cap) else int(cap)
        best = self._undone(self._greedy(clean, limit, width))
        if not self._is_mistake(best):
            best = self._exchanged(best, width) or best
        while self._is_mistake(best) and (shorter := self._shortened(best, width)):
            best = shorter
        if second_method and (limit := len(best.changes) - self._is_mistake(best)):
            other = self._beam(clean, limit, width)
            best = self._undone(other) if self._is_mistake(other) else best
        return self._text(best.changes)

    def _greedy(self, draft: Draft, limit: int, width: int) -> Draft:
        while len(draft.changes) < limit and not self._is_mistake(draft):
            if not (longer := self._extended(draft, self._guessed(draft, width))):
                break
            draft = longer[0]
        return draft

    def _undone(self, draft: Draft) -> Draft:
        while self._is_mistake(draft) and len(draft.changes) > 1:
            if not self._is_mistake(fewer := self._without_one(draft)):
                break
            draft = fewer
        return draft

    def _shortened(self, draft: Draft, width: int) -> Draft | None:
        """A mistake with a change fewer, if there is one."""
        if len(draft.changes) < 2:
            return None
        found = self._exchanged(self._without_one(draft), width)
        return found and self._undone(found)

    def _exchanged(self, draft: Draft, width: int) -> Draft | None:
        """A mistake with another change in the place of the least useful one, if there is one."""
        if not draft.changes:
            return None
        found = self._greedy(self._without_one(draft), len(draft.changes), width)
        return found if self._is_mistake(found) else None

    def _without_one(self, draft: Draft) -> Draft:
        """Of a part's changes only the last can go, since each builds on the one before."""
        changes = draft.changes
        last = {place: turn for turn, (place, _) in enumerate(changes)}.values()
        return self._scored([changes[:turn] + changes[turn + 1 :] for turn in last])[0]

    def _beam(self, clean: Draft, limit: int, width: int) -> Draft:
        """It needs no gradient: random changes to the parts whose removal gains most, beside the
        changes that have done best. The two best drafts go on."""
        blanked = self._scored([((place, " "),) for place in self._places(JOINT)])
        places = [draft.changes[0][0] for draft in blanked]
        random, beam = np.random.default_rng(0), [clean]
        for _ in range(limit):
            longer = []
            for draft in beam:
                parts = self._parts_after(draft.changes)
                drawn = [
                    (place, options[random.integers(len(options))])
                    for place in (places[: max(1, width // 8)] * 4)[: width // 2]
                    if (options := self._changes(place, parts[place]).parts)
                ]
                longer += self._extended(draft, [*drawn, *islice(self._proven(parts), width // 2)])
            distinct = {frozenset(draft.changes): draft for draft in longer}.values()
            beam = sorted(distinct, key=lambda draft: -draft.lead)[:2] or beam
            if self._is_mistake(beam[0]):
                break
        return beam[0]

    def _extended(self, draft: Draft, changes: Sequence[Change]) -> list[Draft]:
        parts = self._parts_after(draft.changes)
        longer = self._scored([(*draft.changes, change) for change in dict.fromkeys(changes)])
        for each in longer:
            change = each.changes[-1]
            self._gains[parts[change[0]], change] = each.lead - draft.lead
        return longer

    def _proven(self, parts: list[str]) -> Iterator[Change]:
        """The best change that has been scored of each part, best first."""
        taken = set()
        for before, change in sorted(self._gains, key=lambda known: -self._gains[known]):
            if parts[change[0]] == before and change[0] not in taken:
                taken.add(change[0])
                yield change

    def _guessed(self, draft: Draft, width: int) -> list[Change]:
        """Those that have done best, and by turns the new ones that three guesses favour."""
        (whole,) = self._work.whole(self._row, [self._text(draft.changes)])
        guesses = Guesses(self._classifiers, self._head, self._label, whole)
        self.largest = guesses.largest if math.isnan(self.largest) else self.largest
        parts = self._parts_after(draft.changes)
        present = [tokens_of(self._tokenize, part) for part in parts[: self._visible + 1]]
        groups = [
            Group(place, False, self._changes(place, parts[place])) for place in self._places()
        ]
        alphabet = self._alphabet * (self._length <= FEW_TOKENS)
        for place in range(len(present) - 1) if self._norm == "edits" else ():
            both = joined(self._tokenize, *parts[place : place + 2], alphabet)
            groups.append(Group(place, True, both))
        new, taken = dict[Change, None](), Counter[int]()
        for group, option in guesses.ranked(present, groups):
            place, _, changes = groups[group]
            change = place, changes.parts[option]
            is_known = change in new or (parts[place], change) in self._gains
            if not is_known and taken[group] < width * max(MOST_A_PART, 3 / self._visible):
                new[change], taken[group] = None, taken[group] + 1
            if len(new) == width:
                break
        proven = list(islice(self._proven(parts), max(width // 6, width - len(new))))
        return [*proven, *islice(new, width - len(proven))]

    def _changes(self, place: int, part: str) -> Changes:
        if self._norm == "edits":
            return edits(self._tokenize, part, self._alphabet)
        return swaps(self._tokenize, part if part == self._parts[place] else "")

    def _places(self, without: str | None = None) -> list[int]:
        return [p for p in range(self._visible) if not without or without not in self._parts[p]]

    def _scored(self, drafts: Sequence[tuple[Change, ...]]) -> list[Draft]:
        """Best first."""
        self.queries += len(drafts)
        leads = self._leads([*map(self._text, drafts)]).tolist()
        return sorted(
            starmap(Draft, zip(drafts, leads, strict=True)), key=lambda draft: -draft.lead
        )

    def _is_mistake(self, draft: Draft) -> bool:
        with computing_in("float32"):
            return bool(draft.lead > 0 and self._leads([self._text(draft.changes)])[0] > 0)

    def _leads(self, texts: list[str]) -> NDArray[Any]:
        (logits,) = ask(self._classifiers, [(self._memory, self._work.whole(self._row, texts))])
        return answer(logits, self._label, "margin").score[:, self._head]

    def _parts_after(self, changes: Sequence[Change]) -> list[str]:
        parts = list(self._parts)
        for place, new in changes:
            parts[place] = new
        return parts

    def _text(self, changes: Sequence[Change]) -> str:
        return "".join(self._parts_after(changes))

    def _in_view(self) -> tuple[int, int]:
        """How many parts the model reads before it cuts the text, and how many tokens."""

        def tokens(count: int) -> tuple[int, ...]:
            return self._tokenize(self._work.whole(self._row, ["".join(self._parts[:count])]))[0]

        whole, count = tokens(len(self._parts)), len(self._parts)
        if JOINT not in self._work.inputs[self._row]:
            count = min(
                count, BEYOND + bisect_left(range(count), True, key=lambda n: tokens(n) == whole)
            )
        return count, len(whole)
