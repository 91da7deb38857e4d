"""Setting some of a data set's domains aside."""

from dataclasses import replace
from functools import reduce
from operator import add
from typing import Any

import numpy as np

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
    # A split of the source's own that is all held out is carved from the rest instead.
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
