"""Seeded, stratified splits that share no example, and no group."""

from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from svib.core.errors import UserError
from svib.data.config import DataConfig
from svib.data.corpus import Corpus
from svib.data.duplicates import distinct, keys
from svib.data.examples import SHIFTED, Examples
from svib.data.holdout import hold_out, whole_groups

# What `auto` takes where the source has no such official split.
USUAL_SHARE = 0.2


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
        return _Splitter(corpus, config, key).run()
    rest, held = hold_out(corpus, config.held_out, f"{key}.held_out")
    pool, shifted = _apart(corpus, rest.pool, held), _shuffled(distinct(held), config)
    val = rest.val and _apart(corpus, rest.val, held)
    if not pool:
        raise UserError(
            f"{key}.held_out: all the rest shares its groups or examples; hold fewer out"
        )
    count = len(shifted) if config.shifted == "all" else config.shifted
    if count > len(shifted):
        raise UserError(f"{key}.shifted: only {len(shifted)} examples are held out; write all")
    splits, dropped = _Splitter(replace(rest, pool=pool, val=val), config, key).run()
    dropped += len(rest.pool) - len(pool) + len(held) - len(shifted)
    dropped += len(rest.val or ()) - len(val or ())
    return splits | {SHIFTED: shifted[:count]}, dropped


def _apart(corpus: Corpus, examples: Examples, *others: Examples) -> Examples:
    """Without duplicates, and without what shares an input or a group with `others`."""
    kept = distinct(examples, {key for other in others for key in keys(other)})
    return _outside_groups(corpus, kept, *others)


def _outside_groups(corpus: Corpus, examples: Examples, *others: Examples) -> Examples:
    if (groups := corpus.groups) is None or not others:
        return examples
    taken = np.concatenate([groups[other.ids] for other in others])
    return examples[~np.isin(groups[examples.ids], taken)]


def _shuffled(examples: Examples, config: DataConfig) -> Examples:
    return examples[stratified_order(examples.labels, config.seed)]


class _Splitter:
    def __init__(self, corpus: Corpus, config: DataConfig, key: str) -> None:
        self._corpus, self._config, self._key = corpus, config, key
        self._classes = np.unique(corpus.pool.labels)
        self._dropped = 0
        usual = "test" if corpus.pretrained_on and corpus.test else "train"
        self._shares_test = (config.val_from or usual) == "test"

    def run(self) -> tuple[dict[str, Examples], int]:
        corpus, config = self._corpus, self._config
        if len(self._classes) < 2:
            name = corpus.classes[self._classes[0]]
            raise UserError(f"{self._key}: the data has only one class, {name!r}; add another")
        val = None
        if self._shares_test:
            val, test = self._from_test()
            rest = self._enough(test, val, spare=0)
        elif corpus.test is None:
            # Test comes first, so that the size of the other splits does not change it.
            pool = _shuffled(self._distinct(corpus.pool), config)
            test, rest = self._carved(pool, self._test_amount(len(pool)), spare=2)
        else:
            # It keeps its duplicates, as in published numbers. The others lose theirs.
            test = self._of_official("test", corpus.test, config.test)
            if corpus.val:
                val = self._of_official("val", self._distinct(corpus.val, test), config.val)
            rest = self._enough(test, *filter(None, [val]), spare=self._sizes()[1])
        available = len(rest)
        if val is None:
            val, rest = self._carved(rest, config.val, spare=1)
        wanted = len(rest) if config.train == "all" else config.train
        if not 0 < wanted <= len(rest):
            raise UserError(
                f"{self._key}: beside its {len(test)} test examples, {config.source} has "
                f"{available} distinct ones, too few for train: {config.train} and val: "
                f"{config.val}; lower them, or write train: all"
            )
        splits = {"train": rest[:wanted], "val": val, "test": test}
        for name, part in splits.items():
            self._check_classes(name, part)
        return splits, self._dropped

    def _distinct(self, examples: Examples, *others: Examples) -> Examples:
        kept = _apart(self._corpus, examples, *others)
        if not kept and self._corpus.groups is not None:
            raise UserError(
                f"{self._key}.group: the official splits share all their groups; join them in "
                "one table without a column split, so that it is split by group"
            )
        self._dropped += len(examples) - len(kept)
        return kept

    def _from_test(self) -> tuple[Examples, Examples]:
        """Validation examples from the end of the source's test set, and test ones from its start,
        so that neither size changes the other split. Duplicates stay on the test side."""
        if self._corpus.test is None:
            raise UserError(f"{self._key}.val_from: the data has no test split; remove this key")
        official = _shuffled(self._corpus.test, self._config)
        single = ~pd.Series(keys(official), dtype=object).duplicated(keep=False).to_numpy()
        val, _ = self._carved(official[single][::-1], self._config.val, spare=1)
        rest, wanted = official[~np.isin(official.ids, val.ids)], self._config.test
        rest = _outside_groups(self._corpus, rest, val)
        needed = wanted if isinstance(wanted, int) else 1
        if len(rest) < needed or (self._sizes()[1] or 0) > len(val):
            raise UserError(
                f"{self._key}: val and test share the {len(official)} official test examples, too "
                f"few for val: {self._config.val} and test: {wanted}; lower them"
            )
        return val, rest if isinstance(wanted, str) else self._carved(rest, wanted, spare=0)[0]

    def _enough(self, *others: Examples, spare: int | None) -> Examples:
        """For training, and `spare` more. Finding duplicates reads every file, so a small study
        looks little further than it needs."""
        pool, train = _shuffled(self._corpus.pool, self._config), self._sizes()[0]
        train = train if self._corpus.groups is None else None
        if train and spare is not None and (reach := (train + spare) * 9 // 8) < len(pool):
            before = self._dropped
            if len(rest := self._distinct(pool[:reach], *others)) >= train + spare:
                return rest
            self._dropped = before
        return self._distinct(pool, *others)

    def _sizes(self) -> list[int | None]:
        """Of train and val, where they are counts."""
        return [n if isinstance(n, int) else None for n in (self._config.train, self._config.val)]

    def _test_amount(self, pool: int) -> int | float | str:
        if self._config.test != "all":
            return self._config.test
        train, val = self._sizes()
        if train and not val:
            raise UserError(f"{self._key}.val: write a number, so that test: all has what is left")
        return max(0, pool - train - val) if train and val else pool // 2

    def _carved(
        self, examples: Examples, amount: int | float | str, spare: int
    ) -> tuple[Examples, Examples]:
        """So many examples, and the rest. A share takes at least one of each class, and leaves at
        least `spare`."""
        if spare and self._corpus.groups is not None:
            return self._by_group(examples, self._corpus.groups[examples.ids], amount, spare)
        if isinstance(amount, int):
            return examples[:amount], examples[amount:]
        sizes = np.bincount(examples.labels, minlength=len(self._corpus.classes))
        if spare and len(small := self._classes[sizes[self._classes] <= spare]):
            many = 2 * len(small) > len(self._classes) > 10
            raise UserError(
                f"{self._key}: the class {self._corpus.classes[small[0]]!r} is too small to split, "
                f"with {sizes[small[0]]} distinct of the {spare + 1} examples that it needs"
                + f" (as are {len(small) - 1} other classes)" * (len(small) > 1)
                + (
                    "; check which column has the labels"
                    if many
                    else "; add examples, or remove it"
                )
            )
        share = USUAL_SHARE if isinstance(amount, str) else amount
        counts = np.rint(share * sizes).clip(1, sizes - spare)
        places = pd.Series(examples.labels).groupby(examples.labels).cumcount().to_numpy()
        taken = places < counts[examples.labels]
        return _shuffled(examples[taken], self._config), _shuffled(examples[~taken], self._config)

    def _by_group(
        self, examples: Examples, groups: NDArray[np.int64], amount: int | float | str, spare: int
    ) -> tuple[Examples, Examples]:
        """A count may leave part of a group unused."""
        share = USUAL_SHARE if isinstance(amount, str) else amount
        count = amount if isinstance(amount, int) else None
        share = share / len(examples) if count is not None else share
        while True:
            taken = whole_groups(groups, examples.labels, share, spare, self._config.seed)
            if count is None or taken.sum() >= count or share >= 1:
                break
            share *= 1.05
        parts = examples[taken], examples[~taken]
        for label in self._classes:
            if not all(label in part.labels for part in parts):
                raise UserError(
                    f"{self._key}.group: the class {self._corpus.classes[label]!r} has "
                    f"{len(set(groups[examples.labels == label]))} groups left, too few to be in "
                    "train, val and test; add groups, or check what names them"
                )
        if count and len(parts[0]) < count:
            raise UserError(f"{self._key}: whole groups cannot fill {count} examples; write auto")
        return _shuffled(parts[0], self._config)[:count], _shuffled(parts[1], self._config)

    def _of_official(self, name: str, examples: Examples, amount: int | float | str) -> Examples:
        if not len(examples):
            raise UserError(f"{self._key}: all of {name} is in test too; remove one of the two")
        if isinstance(amount, int) and amount > len(examples):
            raise UserError(
                f"{self._key}.{name}: the {name} set has {len(examples)} examples; write auto"
            )
        shuffled = _shuffled(examples, self._config)
        return shuffled if isinstance(amount, str) else self._carved(shuffled, amount, spare=0)[0]

    def _check_classes(self, name: str, part: Examples) -> None:
        """An official split need not have them all."""
        official = self._corpus.parts.get("test" if name == "val" and self._shares_test else name)
        if official is not None and not isinstance(getattr(self._config, name), int):
            return
        if missing := set((official or self._corpus.pool).labels) - set(part.labels):
            raise UserError(
                f"{self._key}.{name}: holds no example of the class "
                f"{self._corpus.classes[min(missing)]}; raise it, or add examples of that class"
            )
