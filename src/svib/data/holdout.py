"""Setting whole domains or groups aside, such as all the scans of a patient."""

from dataclasses import replace
from functools import reduce
from operator import add
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from svib.core.errors import UserError
from svib.core.section import choices
from svib.data.corpus import Corpus
from svib.data.examples import Examples


def hold_out(corpus: Corpus, names: tuple[str, ...], key: str) -> tuple[Corpus, Examples]:
    """The corpus without the domains `names`, and all their examples. `key` names those in
    messages."""
    if corpus.domains is None:
        raise UserError(f"{key}: the data has no domains; give it a column domain, or remove this")
    domains = np.array([name.casefold() for name in corpus.domains], object)
    known = sorted(set(corpus.domains))
    for name in names:
        if name.casefold() not in domains:
            raise UserError(f"{key}: no domain is named {name}; {choices(name, known)}")
    held = np.isin(domains, [name.casefold() for name in names])
    # An official split that is all held out is carved from the rest instead.
    kept: dict[str, Any] = {
        name: part[~held[part.ids]] or None for name, part in corpus.parts.items()
    }
    if kept.get("val") and not kept["test"]:
        kept |= {"test": kept["val"], "val": None}
    rest = replace(corpus, **kept)
    shifted = reduce(add, (part[held[part.ids]] for part in corpus.parts.values()))
    if not kept["pool"]:
        raise UserError(f"{key}: leaves no domain to train on; hold fewer out")
    if unseen := set(shifted.labels) - set(rest.pool.labels):
        raise UserError(
            f"{key}: only held-out domains have the class {corpus.classes[min(unseen)]}; "
            "remove it from the data, or check its name"
        )
    return rest, shifted


def whole_groups(
    groups: NDArray[Any], labels: NDArray[Any], share: float, spare: int, seed: int
) -> NDArray[np.bool_]:
    """Which examples to take: about `share` of each class, leaving it `spare` groups. The rarest
    class chooses first, since it has the least choice."""
    _, places = np.unique(groups, return_inverse=True)
    places = np.random.default_rng(seed).permutation(places.max() + 1)[places]
    cells = pd.DataFrame({"label": labels, "group": places}).groupby(["label", "group"]).size()
    by_class = {label: counts.droplevel(0) for label, counts in cells.groupby("label")}
    taken, decided = np.zeros((2, places.max() + 1), bool)
    for sizes in sorted(by_class.values(), key=len):
        members = sizes.index.to_numpy()
        have, wanted = sizes[taken[members]].sum(), share * sizes.sum()
        room, free = (~taken[members]).sum() - spare, sizes[~decided[members]]
        for group, size in free.items():
            if room > 0 and have + size / 2 <= wanted:
                taken[group], have, room = True, have + size, room - 1
        if not have and room > 0 and len(free):
            taken[free.idxmin()] = True
        decided[members] = True
    return np.asarray(taken[places])
