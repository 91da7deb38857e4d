"""What every reader of the user's data ends with."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from svib.core.errors import UserError
from svib.data.config import DataConfig
from svib.data.corpus import Corpus
from svib.data.examples import Examples
from svib.data.notes import some
from svib.data.pairs import JOINT
from svib.data.readers.labels import coded, folded
from svib.data.readers.scan import scan_images

MOST_CHARACTERS = 100_000


def assembled(
    config: DataConfig,
    values: Any,
    rows: pd.DataFrame,
    order: Iterable[str] = (),
    declared: Iterable[Collection[str]] = (),
) -> Corpus:
    """`rows` has each example's `label` and `split`, and perhaps `group` and `domain`. `order` and
    `declared` are for `coded`. A validation set stands in for a missing test set. Data that is all
    in one split is split anew."""
    if rows.empty:
        raise UserError(
            f"{config.path} has no labelled examples; check which column has the labels"
        )
    exact = [rows["label"].unique()] * bool(config.exact_labels)
    classes, codes, merged = coded(rows["label"], list(order), [*declared, *exact])
    every, named = Examples(np.arange(len(codes)), codes, values), rows["split"].fillna("train")
    masks = {name: (named == name).to_numpy(bool) for name in ("train", "val", "test")}
    parts = {name: every[mask] for name, mask in masks.items() if mask.any()}
    remarks = [f"Read as one class (see --exact-labels): {some(names)}." for names in merged[:10]]
    corpus = Corpus(classes, every, **_further(rows)).noting(remarks=remarks)
    if len(parts) < 2:
        return corpus
    if "train" not in parts:
        raise UserError("the data has val and test, but no train; add it, or name one of the two")
    for name, part in parts.items():
        if len(unseen := np.setdiff1d(part.labels, parts["train"].labels)):
            raise UserError(
                f"the class {classes[unseen[0]]!r} is in {name} but not in train; "
                "check its name, add training examples of it, or leave it out with --skip-label"
            )
    test = parts.pop("test") if "test" in parts else parts.pop("val")
    return replace(corpus, pool=parts["train"], test=test, val=parts.get("val"))


def of_image_files(
    config: DataConfig,
    folder: str,
    files: Sequence[str],
    rows: pd.DataFrame,
    order: Iterable[str] = (),
    declared: Iterable[Collection[str]] = (),
) -> Corpus:
    images, side, remarks = scan_images(config, folder, files)
    return replace(assembled(config, images, rows, order, declared), side=side).noting((), remarks)


def checked_texts(texts: Iterable[Any], places: Sequence[Any], where: str) -> NDArray[Any]:
    """A message names a text by `where` and its entry of `places`."""
    checked = np.fromiter(texts, object, len(places))
    for row, text in enumerate(checked):
        if not isinstance(text, str) or not text.strip():
            problem = "has no text; mend or remove it"
        elif len(text) > MOST_CHARACTERS:
            problem = (
                f"has {len(text):,} characters, over the limit of {MOST_CHARACTERS:,}; cut it, "
                "since a model reads only its start"
            )
        elif JOINT in text:
            problem = "holds U+FDD0, which is no character; remove that"
        else:
            continue
        raise UserError(f"{where}{places[row]} {problem}")
    return checked


def _further(rows: pd.DataFrame) -> dict[str, Any]:
    found = {}
    for role in rows.columns.intersection(["domain", "group"]):
        if rows[role].isna().any():
            raise UserError(f"only some of the examples have a {role}; give the others one too")
        found[f"{role}s"] = rows[role].to_numpy(object)
    if "groups" in found:
        places, names = pd.factorize(found["groups"])
        found["groups"] = pd.factorize(np.array([*map(folded, names)], object))[0][places]
    return found
