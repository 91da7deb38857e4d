"""Attack records on disk, with the adversarial images that were kept."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from svib.formats import read_records, write_records


def with_rounding(budget: float) -> float:
    """The largest distance that counts as within `budget`, given float32 pixels."""
    return budget * (1 + 1e-5) + 1e-6


def save_attacks(folder: Path, records: pd.DataFrame) -> None:
    """The column `pixels` becomes `image`, a row of `images.npy`."""
    kept = records["pixels"].notna()
    rows = (kept.cumsum() - 1).astype("Int64").where(kept)
    write_records(folder / "records.parquet", records.drop(columns="pixels").assign(image=rows))
    np.save(folder / "images.npy", np.array(list(records["pixels"][kept]), np.float32))


def load_attacks(folder: Path) -> pd.DataFrame:
    return read_records(folder / "records.parquet")


def load_images(folder: Path) -> NDArray[Any]:
    images: NDArray[Any] = np.load(folder / "images.npy", mmap_mode="r")
    return images
