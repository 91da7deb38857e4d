"""Time and peak memory of each stage: as it is, with ten times the examples, and the heads.

python3 run.py python benchmarks/scale.py [--full] [--tasks digits reviews] [--cases examples heads]

Ten times the examples means all three splits and every attack's `examples`. The further examples
are shifted digits and rotated reviews. Without `--full`, all three runs take fewer epochs, attack
steps and epsilons than the defaults.
"""

import argparse
import os
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd
from project import ROOT, new_project, start
from ruamel.yaml import YAML

STAGES = ("check", "prepare", "finetune", "extract", "train", "attack", "compare", "report")
SHORT = {
    "digits": {
        "nearest": {"steps": 2, "targets": 1},
        "fgs": {"epsilon": 0.02},
        "cw": {"searches": 1, "steps": 4},
    },
    "reviews": {
        "nearest": {"cap": 2, "candidates": 4},
        "deepwordbug": {"max_edits": 5},
        "pwws": {},
    },
}
MORE_EXAMPLES = """
import numpy as np

from svib.data.examples import Examples


def _tenfold(source):
    def varied(values, n):
        if values.ndim > 1:
            return np.roll(values, (n % 4 - 1, n // 4 - 1), (2, 3))
        words = (text.split(" ") for text in values)
        return np.array([" ".join(w[n:] + w[:n]) for w in words], object)

    def read(config):
        corpus = source.read(config)
        one = corpus.pool
        values = np.concatenate([varied(one.values, n) for n in range(10)])
        more = Examples(np.arange(len(values)), np.tile(one.labels, 10), values)
        return Corpus(corpus.classes, more)

    return Source(source.inputs, source.classes, read)


SOURCES = {name: _tenfold(source) for name, source in SOURCES.items()}
"""


def task_params(name, case, full):
    task = YAML(typ="safe").load(ROOT / "params.yaml")["tasks"][name]
    if not full:
        task["train"]["epochs"], task["comparisons"] = 2, {"seeds": 5}
        task["attacks"] = {key: task["attacks"][key] | less for key, less in SHORT[name].items()}
    if case == "heads":
        task["grid"]["seeds"] = list(range(10 * len(task["grid"]["seeds"])))
    if case == "examples":
        for split in ("train", "val", "test"):
            task["data"][split] *= 10
        for attack in task["attacks"].values():
            attack["examples"] *= 10
    return task


def measure(folder, name, case, full):
    """Each stage through DVC. The peak is that of its largest process, mapped files included."""
    project = new_project(folder, {"run": [name], f"tasks.{name}": task_params(name, case, full)})
    if case == "examples":
        with (project / "src/svib/data/sources.py").open("a") as sources:
            sources.write(MORE_EXAMPLES)
    for stage in STAGES:
        begin, process = time.monotonic(), start(project, "dvc", "repro", "-s", f"{stage}@{name}")
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
        assert status == 0, output
        row = {"seconds": time.monotonic() - begin, "GiB": usage.ru_maxrss / 2**20}
        print(
            f"{name}, {case}, {stage}: {row['seconds']:.0f} s, {row['GiB']:.2f} GiB",
            file=sys.stderr,
        )
        yield {"task": name, "case": case, "stage": stage, **row}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--full", action="store_true", help="the default epochs and attacks")
    parser.add_argument("--tasks", nargs="+", choices=list(SHORT), default=list(SHORT))
    parser.add_argument(
        "--cases", nargs="+", choices=["examples", "heads"], default=["examples", "heads"]
    )
    arguments, rows = parser.parse_args(), []
    for name in arguments.tasks:
        for case in ("base", *arguments.cases):
            with tempfile.TemporaryDirectory() as scratch:
                rows += measure(Path(scratch, "project"), name, case, arguments.full)
    totals = (
        pd.DataFrame(rows)
        .groupby(["task", "case"], sort=False)
        .agg({"seconds": "sum", "GiB": "max"})
    )
    ratios = totals / totals.groupby("task").transform("first")
    print(totals.join(ratios.add_suffix(" ratio")).round(2))
