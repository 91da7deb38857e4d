"""Which of the user's arrays are the inputs, the labels and the names of the classes."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from svib.core.errors import UserError
from svib.data.config import DataConfig
from svib.data.corpus import Skipped
from svib.data.readers.labels import SPLIT_WORDS, split_named, words
from svib.data.readers.tables import Table, plain

LABELS = {"y", "label", "labels", "target", "targets"}
INPUTS = {"x", "images", "image", "features", "embeddings", "inputs", "data"}
CLASSES = {"class", "classes", "category", "categories", "classnames"}
NAMES = {"names", "name", "map", "mapping"}
# An array with one of these in its name only says something about the inputs or labels.
ABOUT = {"index", "indices", "path", "paths", "file", "files", "mean", "std", "shape", "counts"}
IDS = {"id", "ids"}


class Roles:
    """`names` has each array's name by its role and split. `skipped` are those without a role."""

    def __init__(self, config: DataConfig, path: Path, arrays: dict[str, NDArray[Any]]) -> None:
        self._config, self._path, self._arrays = config, path, arrays
        self.names, self.skipped = dict[tuple[str, str], str](), list[Skipped]()
        by_name = {name: self._by_name(name) for name in arrays}
        for name, array in arrays.items():
            if (role := self._by_size(name, by_name)) is None:
                reason = "neither inputs nor labels, by its name" if array.ndim else "one value"
                self.skipped.append(Skipped(name, reason))
            elif (
                other := self.names.setdefault((role, split_named(name) or "train"), name)
            ) != name:
                cure = "name the labels in --label" if role == "y" else "remove or rename one"
                raise UserError(f"{path} holds both {other} and {name}; {cure}")
        self.splits, labelled = ({s for role, s in self.names if role == wanted} for wanted in "xy")
        if not labelled or labelled - self.splits or "train" in self.splits - labelled:
            raise UserError(
                f"{path} holds {', '.join(arrays) or 'no arrays'}; it needs inputs and labels "
                "named x and y, or x_train, y_train, x_test and y_test, with a row for each example"
            )

    def table(self, split: str) -> Table:
        """What the arrays say of each example of a split, by its row from 0."""
        x, path = self.names["x", split], self._path
        cells = pd.DataFrame(index=range(len(self._arrays[x])))
        for role in ("y", "label_name", "split", "group"):
            if name := self.names.get((role, split)):
                if len(column := _column(self._arrays[name], f"{path}: {name}")) != len(cells):
                    sizes = f"{x} has {len(cells)} rows and {name} {len(column)}"
                    raise UserError(f"{path}: {sizes}; match them")
                cells["label" if role == "y" else role] = column
        if self._config.group and "group" not in cells:
            raise UserError(f"{path} has no array {self._config.group} for {x}; check --group")
        classes = {}
        listed = self.names.get(("classes", split)) or self.names.get(("classes", "train"))
        if listed and "label" in cells:
            names = self._arrays[listed].astype(str).tolist()
            is_coded = cells["label"].isin(range(len(names))).all()
            if not is_coded and cells["label"].astype(str).isin(names).all():
                cells["label"] = cells["label"].astype(str).map(names.index)  # For their order.
            if pd.api.types.is_numeric_dtype(cells["label"]):
                cells["label"], classes = cells["label"] * 1, {"label": names}
        place = f"{path}, {self.names.get(('y', split), x)}"
        return Table(place, x, cells, split if split_named(x) else None, classes=classes)

    def _by_name(self, name: str) -> str | None:
        parts, config = words(name) - SPLIT_WORDS.keys(), self._config
        if not self._arrays[name].ndim:
            return None
        for role, given in (("y", config.label), ("group", config.group)):
            if given and _stem(given) == _stem(name):
                return role
        if parts in ({"split"}, {"splits"}):
            return "split"
        if parts & ABOUT:
            return None
        if parts & (NAMES | CLASSES):
            is_of_classes = parts <= NAMES | CLASSES | LABELS | IDS and self._arrays[name].ndim == 1
            return "classes" if is_of_classes else None
        if parts & LABELS:
            return None if config.label else "y"
        return "x" if parts & INPUTS and not parts & IDS else None

    def _by_size(self, name: str, by_name: dict[str, str | None]) -> str | None:
        """`labels` may list the classes, and `classes` or `names` have a value for each example."""
        role, array, parts = by_name[name], self._arrays[name], words(name)
        if role not in ("y", "classes"):
            return role
        sizes = {len(self._arrays[other]) for other in by_name if by_name[other] == "x"}
        is_distinct = array.ndim == 1 and len(np.unique(array)) == len(array)
        if len(array) not in sizes:
            return "classes" if is_distinct and array.dtype.kind == "U" else role
        if role == "y" or (is_distinct and parts & (CLASSES | LABELS)):
            return role
        if is_distinct:
            return None
        return "label_name" if "y" in by_name.values() else "y"


def _stem(name: str) -> list[str]:
    """Without the split."""
    return [part for part in plain(name).split("_") if part not in SPLIT_WORDS]


def _column(array: NDArray[Any], where: str) -> NDArray[Any]:
    """One value for each example, from a column or from one-hot rows too."""
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    elif (
        array.ndim == 2
        and array.size
        and array.dtype.kind in "buif"
        and np.isin(array, (0, 1)).all()
    ):
        if (counts := array.sum(1)).max(initial=0) > 1:
            raise UserError(
                f"{where}[{counts.argmax()}] has several labels, and multi-label data is not "
                "supported; give each example one"
            )
        array = np.where(counts, array.argmax(1), np.nan)
    if array.ndim != 1:
        raise UserError(
            f"{where} has the shape {array.shape}, and multi-label data is not supported; give "
            "one value for each example"
        )
    return np.where(np.isfinite(array), array, np.nan) if array.dtype.kind == "f" else array
