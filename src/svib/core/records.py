"""Per-example records on disk, with the adversarial images that were kept."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from svib.core.formats import empty_folder, growing_array, read_records, write_records
from svib.core.paths import Layout

# Columns of the predictions, whose means are the bounds on I(X;Z) and I(Z;Y), and the entropy of
# the prediction given the label and given the latent.
INFORMATION = ("xz_upper", "zy_lower", "entropy_given_y", "entropy_given_z")
# The column of `heads.csv` for what a fine-tuned backbone keeps of the pretrained one.
KEPT = "information_kept"


def with_rounding(budget: float) -> float:
    """The largest distance that counts as within `budget`, given float32 pixels."""
    return budget * (1 + 1e-5) + 1e-6


def save_attacks(folder: Path, parts: Iterable[pd.DataFrame]) -> None:
    """The column `pixels` becomes `image`, a row of `images.npy`."""
    empty_folder(folder)
    with growing_array(folder / "images.npy") as append:

        def without_pixels(records: pd.DataFrame) -> pd.DataFrame:
            kept = records["pixels"].notna()
            first = append(np.array(list(records["pixels"][kept]))) if kept.any() else 0
            rows = (first + kept.cumsum() - 1).astype("Int64").where(kept)
            return records.drop(columns="pixels").assign(image=rows)

        write_records(folder / "records.parquet", map(without_pixels, parts))


def load_attacks(folder: Path, without: Sequence[str] = (), where: Any = None) -> pd.DataFrame:
    return read_records(folder / "records.parquet", without, where)


def load_predictions(paths: Layout) -> pd.DataFrame:
    fresh = [paths.fresh_predictions] * paths.fresh_predictions.exists()
    return pd.concat(map(read_records, [paths.predictions, *fresh]), ignore_index=True)


def load_images(folder: Path) -> NDArray[Any]:
    images: NDArray[Any] = np.load(folder / "images.npy", mmap_mode="r")
    return images


def load_groups(splits: Path) -> pd.Series | None:
    """The group of each tested example, by id. None if the data has no groups."""
    return groups_in({file.name: file for file in splits.iterdir()})


def groups_in(files: Mapping[str, Path]) -> pd.Series | None:
    """From the files of the splits, by name."""
    names = (name for name in ("test.parquet", "shifted.parquet") if name in files)
    tables = [read_records(files[name], without=["text", "text_pair"]) for name in names]
    return pd.concat(tables).set_index("example")["group"] if "group" in tables[0] else None
