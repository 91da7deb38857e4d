"""The tables and lists beside images that name their files."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from svib.core.errors import UserError
from svib.data.config import DataConfig
from svib.data.decoding import SUFFIXES
from svib.data.locations import read_text
from svib.data.readers.columns import wanted_columns
from svib.data.readers.labels import split_named, split_of
from svib.data.readers.tables import Table, plain, read_tables, suffix_of, with_header

FILES = (
    *("file_name", "filename", "file", "filepath", "filepaths", "file_path", "path", "fname"),
    *("image", "image_id", "image_name", "image_path", "img", "id", "id_code"),
)
EXTENSION = "|".join(map(re.escape, SUFFIXES))
# A name may hold spaces if its extension ends it. A number before a line's last name is a label.
LINE = rf"(?i)^\s*((?!\d+\s.*(?:{EXTENSION})\s*$).+?(?:{EXTENSION})(?!\S)|\S+)\s*(.*?)\s*$"
ROWS_TRIED = 200
# As CUB-200 and NABirds have them: a number for each file, and for each number 1 if it trains.
NUMBERED, TRAINS = "images.txt", "train_test_split.txt"


class LabelFile(NamedTuple):
    """The column `header` of the table in `file` names images."""

    file: Path
    table: Table
    header: str


class Finder:
    """Images by the end of their path, with or without the extension."""

    def __init__(self, images: Sequence[Path], splits: Mapping[Path, str]) -> None:
        self._splits, self._ends = splits, defaultdict[tuple[str, ...], list[Path]](list)
        for image in images:
            parts = _parts(image.as_posix())
            for start in range(len(parts)):
                self._ends[parts[start:]].append(image)

    def find(self, name: str, folder: Path, split: str | None = None) -> list[Path]:
        """The images that fit best, for a table in `folder`."""
        parts = _parts(name)
        found = self._ends.get(_parts(f"{folder}/{name}"), []) if folder.parts else []
        found = found or self._ends.get(parts, [])
        # It may start with folders of another machine.
        for end in (parts[start:] for start in range(1, len(parts))):
            fitting = () if found else self._ends.get(end, ())
            found = found or [i for i in fitting if len(end) > 1 or len(i.parts) == 1]
        if len(found) < 2:
            return found

        def merit(image: Path) -> tuple[bool, ...]:
            path = f"/{image.as_posix()}"
            is_exact = path.endswith((f"/{name}", f"/{name}{image.suffix}"))
            is_whole = len(image.parts) == len(parts)
            is_named = name.lower().endswith(image.suffix.lower())
            is_of_split = self._splits.get(image, "train") == (split or "train")
            return is_named, is_whole, is_of_split, is_exact

        best = max(map(merit, found))
        return [image for image in found if merit(image) == best]


def label_files(config: DataConfig, root: Path, file: Path, finder: Finder) -> Iterator[LabelFile]:
    """What `file` holds of them."""

    def hits(cells: pd.Series) -> float:
        """The share that name images, each another. Labels can look like names too."""
        found = (finder.find(cell, file.parent) for cell in cells.dropna())
        return len({images[0] for images in found if images}) / max(1, len(cells))

    def naming(table: Table) -> str | None:
        shares = {header: hits(table.column(header, ROWS_TRIED)) for header in table.headers}
        fitting = [h for h, share in shares.items() if share > (0 if h in FILES[:-2] else 0.5)]
        return max(fitting, key=lambda h: (shares[h], h in FILES[:-2]), default=None)

    wanted = {"file": FILES, "label": wanted_columns(config)["label"]}
    is_list = suffix_of(file) in (".txt", ".lst")
    tables = _as_list(config, root, file, ROWS_TRIED) if is_list else []
    if tables and any(hits(tables[0].column(header, 2)) for header in tables[0].headers):
        tables = _as_list(config, root, file)
        if not hits((cells := tables[0].cells).iloc[0]):
            headed = cells[1:].set_axis(map(plain, cells.iloc[0]), axis=1)
            tables = [replace(tables[0], cells=headed, has_header=True)]
    else:
        tables = read_tables(root / file, wanted, config)
    for table in tables:
        if (header := naming(table)) and table.has_header and finder.find(header, file.parent):
            table = read_tables(root / file, wanted, config.model_copy(update={"header": False}))[0]
            header = naming(table)
        if not header and (config.label_file or set(table.headers) & set(FILES[:-2])):
            first = table.cells.iloc[0].tolist()[:5]
            raise UserError(f"{root / file} names none of the images, as in {first}; mend it")
        if header:
            split = table.split or split_named(file.name) or split_of(file.parent)
            yield LabelFile(file, replace(table, name=file.as_posix(), split=split), header)


def _as_list(config: DataConfig, root: Path, file: Path, most: int | None = None) -> list[Table]:
    """Lines of a name and its label or numbers, parted by spaces."""
    lines = _lines(config, root / file, most)
    if lines.empty or "\t" in lines.iloc[0]:
        return []
    if file.name == NUMBERED and (flags := root / file.with_name(TRAINS)).exists():
        names, trains = (
            part.str.extract(r"(\S+)\s+(.*\S)") for part in (lines, _lines(config, flags))
        )
        splits = names[0].map(dict(trains.to_numpy())).map({"1": "train", "0": "test"})
        cells = pd.DataFrame({"1": names[1], "split": splits})
    else:
        cells = lines.str.extract(LINE)
        if cells[1].str.fullmatch(r"\S+(\s+-?[\d.]+)+").all():
            cells = pd.concat([cells[0], cells[1].str.split(expand=True)], axis=1)
        cells = cells.loc[:, (cells != "").any()]
        cells.columns = [str(number + 1) for number in range(cells.shape[1])]
    table = with_header(str(root / file), file.name, cells, has_header=False)
    return [replace(table, cells=table.cells.set_axis(lines.index))]


def _lines(config: DataConfig, path: Path, most: int | None = None) -> pd.Series:
    lines = pd.Series(read_text(path, config.encoding).split("\n", most or -1)[:most], dtype=object)
    lines.index += 1
    return lines[lines.str.match(r"\s*[^#\s]")]


def _parts(name: str) -> tuple[str, ...]:
    """As Windows, macOS and a spreadsheet would all agree on them."""
    name = re.sub(f"(?:{EXTENSION})$", "", unicodedata.normalize("NFC", name.strip()).casefold())
    parts = [part for part in re.split(r"[/\\]", name) if part not in ("", ".", "..")]
    return (*parts[:-1], *(re.sub(r"^0*(\d+)(\.0)?$", r"\1", last) for last in parts[-1:]))
