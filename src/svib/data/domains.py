"""Setting some of a data set's domains aside."""

from dataclasses import replace

import numpy as np

from svib.config.section import choices
from svib.data.examples import Corpus, Examples
from svib.errors import UserError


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
    pool, test = corpus.pool, corpus.test
    rest, shifted = replace(corpus, pool=pool[~held[pool.ids]]), pool[held[pool.ids]]
    if test is not None:
        rest, shifted = replace(rest, test=test[~held[test.ids]]), shifted + test[held[test.ids]]
    if not len(rest.pool):
        raise UserError(f"{key}: leaves no domain to train on; hold fewer out")
    if unseen := set(shifted.labels) - set(rest.pool.labels):
        raise UserError(
            f"{key}: only held-out domains have the class {corpus.classes[min(unseen)]}; "
            "remove it from the data, or check its name"
        )
    return rest, shifted
