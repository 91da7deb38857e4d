"""How the time and memory of `svib inspect` grow with the data.

python benchmarks/reading.py FOLDER [--rows N] [--images N]

FOLDER gets a table of film reviews cut to 200 characters, and JPEG files of 128 x 96 pixels, each
also at a tenth of the size.
"""

import argparse
import os
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

from svib.data.builtin.packaged import read_reviews


def write_table(path, count):
    reviews = read_reviews().pool
    rows = np.arange(count) % len(reviews)
    texts = [f"{number} {text[:200]}" for number, text in enumerate(reviews.values[rows])]
    table = pd.DataFrame({"text": texts, "label": reviews.labels[rows], "author": rows})
    table.to_csv(path, index=False)


def write_images(folder, count):
    random, rows = np.random.default_rng(0), []
    for number in range(count):
        rows.append((f"batch{number // 1000}/{number}.jpg", number % 10))
        (path := folder / rows[-1][0]).parent.mkdir(parents=True, exist_ok=True)
        coarse = Image.fromarray(random.integers(0, 256, (6, 8, 3), np.uint8))
        coarse.resize((128, 96), Image.Resampling.BICUBIC).save(path)
    pd.DataFrame(rows, columns=["file_name", "label"]).to_csv(folder / "metadata.csv", index=False)


def measured(*arguments):
    """Seconds, and the peak of memory in GiB."""
    start, command = time.perf_counter(), [sys.executable, "-m", "svib", "inspect", *arguments]
    _, status, usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)
    if status:
        sys.exit(f"{command} failed")
    return time.perf_counter() - start, usage.ru_maxrss / 2**20


def main(folder, rows, images):
    folder.mkdir(parents=True, exist_ok=True)
    cases = {
        "rows": (write_table, rows, "{}.csv", []),
        "rows, with --group": (write_table, rows, "{}.csv", ["--group", "author"]),
        "images": (write_images, images, "{}", []),
    }
    for name, (write, count, pattern, options) in cases.items():
        found = []
        for size in (count // 10, count):
            if not (path := folder / pattern.format(size)).exists():
                # In a process of its own, or its memory would count for the next one.
                with ProcessPoolExecutor(1) as pool:
                    pool.submit(write, path, size).result()
            found.append(measured(path, *options))
        (small, _), (large, memory) = found
        print(
            f"{count:,} {name}: {large:.1f} s, {large / small:.1f} times a tenth; {memory:.2f} GiB"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--images", type=int, default=100_000)
    main(**vars(parser.parse_args()))
