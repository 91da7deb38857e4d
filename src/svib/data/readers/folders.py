"""Images or text files, labelled by their folders or by a table beside them."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd

from svib.core.errors import UserError
from svib.core.progress import progress
from svib.data.config import DataConfig
from svib.data.corpus import Corpus, Skipped
from svib.data.decoding import is_image
from svib.data.locations import check_name, read_text
from svib.data.readers.annotations import Annotations
from svib.data.readers.assembly import assembled, checked_texts, of_image_files
from svib.data.readers.labels import folded, split_named
from svib.data.readers.levels import BATCH, IMAGES, Levels, inner_names, levels
from svib.data.readers.rows import UNLABELLED
from svib.data.readers.tables import SUFFIXES, suffix_of

# In place of a column of groups.
FOLDER = "folder"


def is_text_file(file: Path) -> bool:
    """Newsgroups and mail keep a message in a file with a number for a name."""
    return file.suffix.lower() == ".txt" or file.name.rstrip(".").isdecimal()


class Folder:
    """`files` are all that lies below `root`, relative to it. `examples` are those of one kind."""

    def __init__(
        self, config: DataConfig, root: Path, files: Sequence[Path], examples: Sequence[Path]
    ) -> None:
        self._config, self._root, self._files = config, root, files
        self._is_image = is_image(examples[0])
        self.levels = found = levels(examples)
        kept = [file for file in examples if file in found.trails]
        self.rows = self._by_folder(found, pd.Index(kept, dtype=object))
        self.listed: Annotations | None = None
        if self._is_image and len(files) > len(examples):
            self.listed = Annotations(config, root, files, self.rows)
            self.rows = self.listed.rows

    @property
    def has_listed_labels(self) -> bool:
        return bool(self.listed and self.listed.columns)

    @property
    def has_twins(self) -> bool:
        """Whether two folders differ only in how their names are spelled."""
        return any(len(set(map(folded, names))) < len(names) for names in self._siblings())

    def read(self, is_asked: bool, order: Sequence[str] = ()) -> Corpus:
        """`is_asked` says that the user has vouched for the first level as the classes."""
        config, root, listed = self._config, self._root, self.listed
        rows = self.rows.dropna(subset="label")
        if not self.has_listed_labels:
            if rows["label"].nunique() < 2 and listed and listed.faults:
                raise listed.faults[0]
            if rows.empty:
                raise UserError(
                    f"{root} holds no folders of classes; put each file in one named after its "
                    "class, or list the images in a metadata.csv with file_name and label"
                )
            if not (is_asked or config.level):
                self._refuse_doubt()
        rows, skipped = self._labelled(rows)
        if config.group and "group" not in rows:
            rows = rows.assign(group=[self._group(file) for file in rows.index])
        for name in rows["label"].unique():
            check_name(name)
        order = order or (listed.order if listed else ())
        if self._is_image:
            names = [file.as_posix() for file in rows.index]
            corpus = of_image_files(config, str(config.path), names, rows, order, self._siblings())
        else:
            corpus = assembled(config, self._texts(rows.index), rows, order, self._siblings())
        corpus = corpus.noting([*skipped, *self._left_out(set(rows.index), dict(skipped))])
        if not listed:
            return corpus
        return replace(corpus, columns=listed.columns).noting(
            listed.collected.skipped, listed.remarks
        )

    def _by_folder(self, found: Levels, files: pd.Index) -> pd.DataFrame:
        level = self._config.level or 1
        trails = found.trails if level == 1 else inner_names(found.trails)
        place = max(0, level - 2)
        labels = [next(iter(trails.get(file, ())[place:]), None) for file in files]
        rows = pd.DataFrame(
            {"label": labels, "split": [*map(found.splits.get, files)]}, files, dtype="string"
        )
        if level > 1:
            rows["domain"] = [next(iter(found.trails[file]), None) for file in files]
        return rows

    def _labelled(self, rows: pd.DataFrame) -> tuple[pd.DataFrame, list[Skipped]]:
        labels = rows["label"].map({name: folded(name) for name in rows["label"].unique()})
        is_void = (labels == "-1").groupby(rows["split"].fillna("train")).transform("all")
        is_void &= rows["split"].isin(["val", "test"])
        is_asked = labels.isin(map(folded, self._config.skip_label or ()))
        reasons = ((is_void, UNLABELLED), (is_asked, "--skip-label asks"))
        skipped = [Skipped(f.as_posix(), why) for mask, why in reasons for f in rows.index[mask]]
        return rows[~is_void & ~is_asked], skipped

    def _siblings(self) -> list[set[str]]:
        """Folders that lie side by side are different classes, however alike their names."""
        inside = defaultdict[tuple[str, ...], set[str]](set)
        for parts in {file.parent.parts for file in self.rows.index}:
            for depth, name in enumerate(parts):
                inside[parts[:depth]].add(name)
        return [names for names in inside.values() if len(names) > 1]

    def _refuse_doubt(self) -> None:
        trails, inner = self.levels.trails, defaultdict[str, set[str]](set)
        for file, trail in inner_names(trails).items():
            inner[trails[file][0]].update(name.lower() for name in trail[:1])
        if len(inner) > 1 and len(shared := set.intersection(*inner.values())) > 1:
            cure = "--source domain_folders" if self._is_image else "--level 2"
            raise UserError(
                f"each folder in {self._root} holds {', '.join(sorted(shared)[:3])}, so either "
                f"level may be the classes; add {cure} for the inner one, or --level 1 for the "
                "outer one"
            )
        if self.listed and self.listed.rivals:
            raise UserError(
                f"the classes in {self._root} may be the folders, or {self.listed.rivals[0]}; add "
                "--level 1 for the folders, or name the column in --label"
            )
        if len(inner) > 1 and all(map(BATCH.fullmatch, inner)):
            raise UserError(
                f"folders such as {min(inner)} in {self._root} may only share the files out; give "
                "their labels in a metadata.csv, or add --level 1 if they are the classes"
            )
        for name in inner if len(inner) > 1 else ():
            if name.lower() in IMAGES or (split_named(name) and len(inner[name]) > 1):
                raise UserError(
                    f"{name} in {self._root} may be a class, or hold the classes; give the path "
                    "of the folder that holds them, or add --level 1 if it is a class"
                )

    def _group(self, file: Path) -> str:
        pattern = str(self._config.group)
        if pattern == FOLDER:
            return file.parent.name
        try:
            match = re.search(pattern, file.as_posix())
        except re.error:
            match = None
        if not (match and match.lastindex):
            raise UserError(
                f"the group of {self._root / file} is unknown; let --group or data.group name a "
                f"column of a table of the images, or be {FOLDER}, or a regular expression that "
                r"finds it in the path, such as 'patient(\d+)'"
            )
        return "/".join(filter(None, match.groups()))

    def _texts(self, files: pd.Index) -> object:
        texts = []
        with progress("reading texts", len(files)) as advance:
            for file in files:
                texts.append(read_text(self._root / file, self._config.encoding))
                advance(1)
        return checked_texts(texts, list(files), f"{self._root}/")

    def _left_out(self, read: set[Path], told: dict[str, str]) -> list[Skipped]:
        def reason(file: Path) -> str:
            if file in self.levels.masks:
                return "a mask or annotation"
            if (self._root / file).is_dir():
                return "an empty folder"
            if self._is_image and suffix_of(file) in SUFFIXES:
                return "a table that gives no labels"
            if not (is_image(file) if self._is_image else is_text_file(file)):
                return "not an image of a known format" if self._is_image else "not a .txt file"
            is_listed = self.listed and self.listed.used
            return "without a label, or in no list" if is_listed else "not in the folder of a class"

        used = read | (self.listed.used if self.listed else set())
        left = (file for file in self._files if file not in used and file.as_posix() not in told)
        return [Skipped(file.as_posix(), reason(file)) for file in left]
