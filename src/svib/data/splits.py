"""Seeded, stratified splits that share no example."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from svib.config.data import DataConfig
from svib.data.domains import hold_out
from svib.data.examples import SHIFTED, Corpus, Examples
from svib.data.photos import Photos
from svib.errors import UserError


def distinct(examples: Examples, taken: Collection[str | bytes] = ()) -> Examples:
    """Keep the first copy of each input, and no copy of one whose copies disagree on the label,
    or whose key is among `taken`."""
    keys = pd.Series(_keys(examples), dtype=object)
    table = pd.DataFrame({"key": keys, "label": examples.labels})
    agreed = table.groupby("key", sort=False)["label"].transform("nunique") == 1
    return examples[(agreed & ~table.duplicated("key") & ~table["key"].isin(taken)).to_numpy()]


def _keys(examples: Examples) -> list[str] | list[bytes]:
    if examples.is_text:
        return [" ".join(text.casefold().split()) for text in examples.values]
    if isinstance(examples.values, Photos):
        return examples.values.contents()
    return [image.tobytes() for image in examples.values]


def stratified_order(labels: NDArray[np.int64], seed: int) -> NDArray[np.int64]:
    """A shuffle that spreads each class evenly, so that any stretch of it is stratified."""
    shuffled = np.random.default_rng(seed).permutation(len(labels))
    by_class = pd.Series(shuffled).groupby(labels[shuffled])
    position = (by_class.cumcount() + 0.5) / by_class.transform("size")
    return shuffled[np.lexsort((labels[shuffled], position.to_numpy()))]


def split(corpus: Corpus, config: DataConfig, key: str) -> tuple[dict[str, Examples], int]:
    """The splits, and the number of duplicates that were dropped. `key` names `config` in
    messages."""
    if not config.held_out:
        return _within_domains(corpus, config, key)
    rest, held = hold_out(corpus, config.held_out, f"{key}.held_out")
    pool, shifted = distinct(rest.pool, set(_keys(held))), _shuffled(distinct(held), config)
    count = len(shifted) if config.shifted == "all" else config.shifted
    if count > len(shifted):
        raise UserError(f"{key}.shifted: only {len(shifted)} examples are held out; write all")
    splits, dropped = _within_domains(replace(rest, pool=pool), config, key)
    dropped += len(rest.pool) - len(pool) + len(held) - len(shifted)
    return splits | {SHIFTED: shifted[:count]}, dropped


def _within_domains(
    corpus: Corpus, config: DataConfig, key: str
) -> tuple[dict[str, Examples], int]:
    classes = set(corpus.pool.labels)
    if len(classes) < 2:
        raise UserError(f"{key}: the data has only one class; add another")
    test, rest, dropped = (_carved if corpus.test is None else _official)(corpus, config, key)
    end = None if config.train == "all" else config.val + config.train
    if len(rest) < (end or config.val + 1):
        raise UserError(
            f"{key}: beside its {len(test)} test examples, {config.source} has {len(rest)} "
            f"distinct ones, too few for train: {config.train} and val: {config.val}; lower them, "
            "or write train: all"
        )
    splits = {"train": rest[config.val : end], "val": rest[: config.val], "test": test}
    for name, part in splits.items():
        if missing := classes - set(part.labels):
            raise UserError(
                f"{key}.{name}: holds no example of the class {corpus.classes[min(missing)]}; "
                "raise it, or add examples of that class"
            )
    return splits, dropped


def _shuffled(examples: Examples, config: DataConfig) -> Examples:
    return examples[stratified_order(examples.labels, config.seed)]


def _carved(corpus: Corpus, config: DataConfig, key: str) -> tuple[Examples, Examples, int]:
    """Test comes first, so that the size of the other splits does not change it."""
    pool = _shuffled(distinct(corpus.pool), config)
    if config.test != "all":
        count = config.test
    elif config.train == "all":
        count = len(pool) // 2
    else:
        count = max(0, len(pool) - config.val - config.train)
    return pool[:count], pool[count:], len(corpus.pool) - len(pool)


def _official(corpus: Corpus, config: DataConfig, key: str) -> tuple[Examples, Examples, int]:
    """The test set keeps its own duplicates, as in published numbers. The others lose theirs."""
    assert corpus.test is not None
    count = len(corpus.test) if config.test == "all" else config.test
    if count > len(corpus.test):
        raise UserError(f"{key}.test: the test set has {len(corpus.test)} examples; write all")
    test, pool = _shuffled(corpus.test, config)[:count], _shuffled(corpus.pool, config)
    wanted = len(pool) if config.train == "all" else config.val + config.train
    # Finding duplicates reads every file, so a small study looks little further than it needs.
    for reach in sorted({min(wanted + wanted // 8, len(pool)), len(pool)}):
        rest = distinct(pool[:reach], set(_keys(test)))
        if len(rest) >= wanted:
            break
    return test, rest, reach - len(rest)
