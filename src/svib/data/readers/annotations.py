"""The labels, splits and groups that label files give to images, set against their folders."""

import re
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from svib.core.errors import UserError
from svib.data.config import DataConfig
from svib.data.corpus import Skipped
from svib.data.notes import some
from svib.data.readers.columns import label_column, may_be_label, unread, usual_labels, with_one_hot
from svib.data.readers.label_files import TRAINS, Finder, LabelFile, label_files
from svib.data.readers.labels import coded, folded, split_named
from svib.data.readers.levels import BATCH
from svib.data.readers.rows import SPLIT_COLUMNS, LabelReader
from svib.data.readers.tables import SUFFIXES, suffix_of

CHOOSE = "name the ones to read in --label-file or data.label_file"
MAIN = re.compile("(?i)metadata|label|annotation")


class Annotations:
    """`images` has the `label` and `split` that its folders give each image, by its path. `rows`
    is the same once the label files have had their say. `rivals` are the columns that may be labels
    too, where the folders were taken."""

    def __init__(
        self, config: DataConfig, root: Path, files: Sequence[Path], images: pd.DataFrame
    ) -> None:
        self._config, self._root, self._images = config, root, images
        names = images["label"].dropna().unique()
        self._has_classes = len(names) > 1 and not all(map(BATCH.fullmatch, names))
        self._finder = Finder(list(images.index), images["split"].dropna().to_dict())
        self.collected = LabelReader(config.model_copy(update={"group": None}))
        self.columns: dict[str, str] = {}
        self.used: set[Path] = set()
        self.remarks: list[str] = []
        self.faults: list[UserError] = []
        self.order: list[str] = []
        self.rivals: list[str] = []
        found = sorted(
            self._label_files(files), key=lambda each: each.table.split not in ("train", None)
        )
        self.names_images = bool(found or self.faults)
        parts = [part for label_file in found if len(part := self._of(label_file))]
        self.rows = self._joined(pd.concat(parts)) if parts else images

    def _label_files(self, files: Sequence[Path]) -> list[LabelFile]:
        stems, found = {image.stem for image in self._images.index}, list[LabelFile]()
        candidates = [
            file
            for file in files
            if suffix_of(file) in (*SUFFIXES, ".txt", ".lst")
            and "submission" not in file.name.lower()  # Kaggle's sample has made-up labels.
            and not (file.stem in stems and suffix_of(file) in (".txt", ".json"))
        ]
        for file in self._chosen(files) or candidates:
            try:
                found += label_files(self._config, self._root, file, self._finder)
            except UserError as fault:
                # Unread, such a table would leave the folders to pass for classes.
                is_named = split_named(file.name) or MAIN.search(file.stem)
                is_main = is_named and suffix_of(file) not in (".txt", ".json")
                if self._config.label_file or (is_main and not self._config.level):
                    cure = ", or add --level 1 to take the folders for classes" * self._has_classes
                    raise UserError(f"{fault}{cure}") from fault
                self.faults.append(fault)
        return found

    def _chosen(self, files: Sequence[Path]) -> list[Path]:
        chosen = []
        for pattern in self._config.label_file or ():
            if not (fitting := [file for file in files if pattern and file.match(pattern)]):
                raise UserError(f"{self._root} holds no {pattern}; give its path from there")
            chosen += fitting
        return chosen

    def _of(self, label_file: LabelFile) -> pd.DataFrame:
        """Its rows by image, if it gives labels, splits or groups."""
        table, config = label_file.table, self._config
        if not self._has_classes:
            label_file = label_file._replace(
                table=(table := with_one_hot(config, table, [label_file.header]))
            )
        label, rows = self._label(label_file), self.collected
        group = table.header(config.group) if config.group else None
        found = rows.of(table, label) if label else pd.DataFrame({"split": rows.splits(table)})
        others = [h for h in table.headers if h not in (label_file.header, group, *rows.read)]
        if others and not label and self._has_classes and table.has_header and not config.level:
            remark = f"The folders are the classes; --label would take a column: {some(others)}."
            self.remarks.append(remark)
            self.rivals += [f"{h} in {table.name}" for h in others if self._is_rival(label_file, h)]
        if not (label or group or found["split"].notna().any()):
            return found[:0]
        if group:
            found["group"] = table.column(group)
        names, folder = table.column(label_file.header)[found.index], label_file.file.parent
        table.refuse(names.isna(), f"should have one {label_file.header}")
        splits = found["split"].fillna("train")
        images = pd.Series(
            [self._finder.find(n, folder, s) for n, s in zip(names, splits, strict=True)],
            found.index,
            object,
        )
        if (several := images.map(len) > 1).any():
            one, other, *_ = images[several.idxmax()]
            table.refuse(several, f"may mean {one} or {other}", "give the files' folders too")
        is_there = images.map(len) == 1
        rows.skipped += [
            Skipped(n, f"listed in {table.name!r}, but no such image") for n in names[~is_there]
        ]
        self.used |= {
            label_file.file,
            *[label_file.file.with_name(TRAINS)] * ("split" in table.headers),
        }
        if label:
            further, remarks = unread(
                table, {label_file.header, *rows.read, *filter(None, [group])}
            )
            rows.skipped += [
                Skipped(name, "a column of text beside the images") for name, _ in further
            ]
            self.remarks += [*table.remarks, *remarks] * table.has_header
            self.columns = self.columns or {"image": label_file.header, "label": label}
        is_declared = label_file.file.stem.lower() == "metadata"
        found = found.assign(table=table.name, is_declared=is_declared)[is_there]
        return found.set_axis(pd.Index([matches[0] for matches in images[is_there]], dtype=object))

    def _is_rival(self, label_file: LabelFile, header: str) -> bool:
        """Whether a column of an unusual name may hold other classes than the folders do."""
        names, cells = (label_file.table.column(h) for h in (label_file.header, header))
        if not MAIN.search(label_file.file.stem) or not may_be_label(cells):
            return False
        found = (self._finder.find(name, label_file.file.parent) for name in names.fillna(""))
        folders = self._images["label"].to_dict()
        pairs = {
            (folders[matches[0]], cell)
            for matches, cell in zip(found, cells, strict=True)
            if matches
        }
        return len(pairs) > len({folder for folder, _ in pairs})

    def _label(self, label_file: LabelFile) -> str | None:
        """With folders of classes, only a column that is plainly one."""
        table, config = label_file.table, self._config
        taken = [
            label_file.header,
            "split",
            *SPLIT_COLUMNS,
            "domain",
            *filter(None, [config.group]),
        ]
        others = [header for header in table.headers if header not in taken]
        if config.level or not others:
            return None
        is_test = table.split in ("val", "test")
        if config.label:
            is_absent = (is_test or self.columns) and not table.header(config.label)
            return None if is_absent else label_column(config, table)
        if (known := self.columns.get("label")) in others and table.has_header:
            return known
        if usual_labels(table, taken):
            return label_column(config, table, taken)
        repeating = [h for h in others if table.column(h).duplicated().any()]
        named = [h for h in others if table.column(h).str.contains(r"[^-\d.\s]").any()]
        # Captions and numbers of files do not recur.
        is_varied = self._has_classes and not is_test and others[0] not in repeating
        if not table.has_header and (len(others) == 1 or named == others[:1]) and not is_varied:
            return others[0]
        if self._has_classes or (is_test and table.has_header):
            return None
        return repeating[0] if len(repeating) == 1 else label_column(config, table, taken)

    def _joined(self, listed: pd.DataFrame) -> pd.DataFrame:
        listed = listed.reindex(columns=["label", "split", "group", "table", "is_declared"])
        rows = self._images.copy()
        said = {role: self._agreed(listed, role) for role in ("label", "split", "group")}
        rows["split"] = said["split"].reindex(rows.index).fillna(rows["split"])
        if len(said["group"]):
            rows["group"] = said["group"]
        if len(said["label"]):
            rows["label"] = self._labels(rows, said["label"], listed.dropna(subset="label"))
        # The lists of a benchmark's splits leave some images out on purpose.
        is_out = rows["split"].isna() & (rows["split"] == "train").any()
        return rows.assign(label=rows["label"].mask(is_out))

    def _agreed(self, listed: pd.DataFrame, role: str) -> pd.Series:
        said = listed.dropna(subset=role)
        keys = pd.DataFrame({"image": said.index, "value": said[role].map(folded).to_numpy()})
        said = said[~keys.duplicated().to_numpy()]
        if said.index.is_unique:
            return said[role].astype("string")
        image = said.index[said.index.duplicated()][0]
        (one, first), (other, second) = said.loc[[image], [role, "table"]].to_numpy()[:2]
        if first != second:
            raise UserError(
                f"{self._root}: the {role} of {image} is {one!r} in {first} and {other!r} in "
                f"{second}; {CHOOSE}"
            )
        raise UserError(
            f"{self._root / first} gives {image} the {role}s {one!r} and {other!r}"
            + ", and multi-label data is not supported" * (role == "label")
            + "; keep one row for each image"
        )

    def _labels(self, rows: pd.DataFrame, said: pd.Series, listed: pd.DataFrame) -> pd.Series:
        """Folders count where they agree with the label files, and in splits that those omit."""
        config, folders, labels = self._config, rows["label"], said.reindex(rows.index)
        both = pd.DataFrame({"folder": folders, "said": labels}).dropna().drop_duplicates()
        table, keys = listed["table"].iloc[0], both.map(folded)
        differing = both[keys["folder"] != keys["said"]]
        is_related = keys["folder"].isin(keys["said"]).any()
        are_batches = both["folder"].str.fullmatch(BATCH).all()
        is_plain = listed["is_declared"].any() or are_batches
        is_renaming = both["said"].is_unique and both["folder"].is_unique
        if both["folder"].nunique() > 1 and is_renaming and (differing.empty or not is_related):
            names = dict(both.to_numpy())
            if are_batches or (is_plain and not both["said"].str.fullmatch(r"[-\d.]+").all()):
                self.order = [
                    names[folder]
                    for folder in coded(both["folder"], (), [names]).classes
                    if folder in names
                ]
                return labels.fillna(folders.map(names))
            return folders.fillna(labels.replace({said: folder for folder, said in names.items()}))
        is_chosen = config.label or config.label_file or (is_plain and not is_related)
        if both["folder"].nunique() > 1 and len(differing) and not is_chosen:
            image, folder, label = next(differing.itertuples())
            raise UserError(
                f"{self._root}: {table} gives {image} the label {label!r}, and its folder gives "
                f"it {folder!r}; add --label-file {table} for the first, or --level 1 for the "
                "folders"
            )
        self.order = list(self.collected.names.values())
        self.remarks.append(f"The labels come from {table!r}.")
        splits = rows["split"].fillna("")
        return labels.fillna(folders.where(~splits.isin(splits[labels.notna()])))
