"""Kills `dvc repro` at random moments of every stage, and compares the end with an undisturbed run.

python3 run.py python benchmarks/kills.py [--small] [--kills 20] [--seed 0]
"""

import argparse
import os
import random
import signal
import sys
import tempfile
import time
from collections import Counter
from itertools import pairwise
from pathlib import Path

from project import SMALL, STAGE, differing, new_project, reports, run, start

# Often enough that most kills leave a checkpoint, and some land in the writing of one.
CHECKPOINT_SECONDS = "1"


def timed_run(project):
    """The seconds of each stage, DVC's bookkeeping after it included."""
    process, lines, marks = start(project, "dvc", "repro"), [], []
    for line in process.stdout:
        lines.append(line)
        marks += [(stage, time.monotonic()) for stage in STAGE.findall(line)]
    assert process.wait() == 0, "".join(lines)
    return {
        stage: end - begin
        for (stage, begin), (_, end) in pairwise([*marks, ("", time.monotonic())])
    }


def killed_run(project, seconds, kills, seed, checkpoint_seconds=CHECKPOINT_SECONDS):
    """Kill once in each stage, the longest first, and then in stages drawn by their length.
    Gives the stage of each kill."""
    draw, stages = random.Random(seed), list(seconds)
    chosen = sorted(stages, key=seconds.get, reverse=True)[:kills]
    chosen += draw.choices(stages, list(seconds.values()), k=kills - len(chosen))
    hit = []
    for stage in sorted(chosen, key=stages.index):
        process = start(project, "dvc", "repro", SVIB_CHECKPOINT_SECONDS=checkpoint_seconds)
        lines = []
        for line in process.stdout:
            lines.append(line)
            if any(stages.index(running) >= stages.index(stage) for running in STAGE.findall(line)):
                delay = draw.uniform(0, 0.95 * seconds[stage] / Counter(chosen)[stage])
                time.sleep(delay)
                os.killpg(process.pid, signal.SIGKILL)
                break
        output = "".join([*lines, *process.stdout])
        if process.wait() == -signal.SIGKILL:
            hit.append(STAGE.findall(output)[-1])
            print(f"kill {len(hit)}: in {hit[-1]}, {delay:.1f} s after {stage} began", flush=True)
        else:
            assert process.returncode == 0, output
    run(project, "dvc", "repro")
    return hit


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--small", action="store_true", help="tiny tasks in place of the defaults")
    parser.add_argument("--kills", type=int, default=20)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--keep", type=Path, help="a folder to leave both projects in")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        changes = SMALL if arguments.small else {}
        calm, troubled = (
            new_project(Path(arguments.keep or scratch, name), changes)
            for name in ("calm", "troubled")
        )
        seconds = timed_run(calm)
        print(f"undisturbed: {sum(seconds.values()):.0f} s", flush=True)
        begin = time.monotonic()
        hit = killed_run(troubled, seconds, arguments.kills, arguments.seed)
        print(f"with {len(hit)} kills in {len(set(hit))} stages: {time.monotonic() - begin:.0f} s")
        if different := differing(reports(calm), reports(troubled)):
            sys.exit(f"These differ: {', '.join(different)}")
        print(f"All {len(reports(calm))} report files are identical.")
