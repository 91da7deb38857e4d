"""What reading left out or found twice, in plain sentences."""

from collections.abc import Sequence

from svib.data.corpus import Corpus
from svib.data.duplicates import Duplicates

SHOWN = 3


def notes(corpus: Corpus, copies: Duplicates | None) -> list[str]:
    groups: dict[str, list[str]] = {}
    for name, reason in corpus.skipped:
        groups.setdefault(f"Skipped, as {reason}", []).append(name)
    if copies:
        groups |= {
            "Copies of an earlier example": copies.repeated,
            "Copies that disagree on the label": copies.conflicting,
            "In both train and test, and so left out of train": copies.leaked,
            "Left out, as their group is in the official val or test": copies.of_tested_groups,
        }
    return [f"{about}: {len(names):,} ({some(names)})." for about, names in groups.items() if names]


def some(names: Sequence[str]) -> str:
    # Quoted, so that a name's control characters cannot reach the terminal.
    return ", ".join(map(repr, names[:SHOWN])) + ", ..." * (len(names) > SHOWN)
