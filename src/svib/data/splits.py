"""Seeded, stratified splits that share no example."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from svib.config.data import DataConfig
from svib.data.examples import SPLITS, Examples
from svib.errors import UserError


def distinct(examples: Examples) -> Examples:
    """Keep the first copy of each input, and no copy of one whose copies disagree on the label."""
    if examples.is_text:
        keys: list[str | bytes] = [" ".join(text.casefold().split()) for text in examples.values]
    else:
        keys = [image.tobytes() for image in examples.values]
    table = pd.DataFrame({"key": pd.Series(keys, dtype=object), "label": examples.labels})
    agreed = table.groupby("key", sort=False)["label"].transform("nunique") == 1
    return examples[(agreed & ~table.duplicated("key")).to_numpy()]


def stratified_order(labels: NDArray[np.int64], seed: int) -> NDArray[np.int64]:
    """A shuffle that spreads each class evenly, so that any stretch of it is stratified."""
    shuffled = np.random.default_rng(seed).permutation(len(labels))
    by_class = pd.Series(shuffled).groupby(labels[shuffled])
    position = (by_class.cumcount() + 0.5) / by_class.transform("size")
    return shuffled[np.lexsort((labels[shuffled], position.to_numpy()))]


def split(examples: Examples, config: DataConfig, key: str) -> dict[str, Examples]:
    """Cut distinct `examples` into splits. `key` names `config` in messages."""
    wanted = config.train + config.val + config.test
    if wanted > len(examples):
        raise UserError(
            f"{key}: train, val and test add up to {wanted}, but {config.source} has "
            f"{len(examples)} distinct examples; lower one of them"
        )
    order = stratified_order(examples.labels, config.seed)
    # Test comes first, so that the size of the other splits does not change it.
    test, val, train = np.split(order[:wanted], np.cumsum([config.test, config.val]))
    splits = dict(zip(SPLITS, (examples[train], examples[val], examples[test]), strict=True))
    for name, part in splits.items():
        if missing := set(examples.labels) - set(part.labels):
            raise UserError(f"{key}.{name}: too small to hold class {min(missing)}; raise it")
    return splits
