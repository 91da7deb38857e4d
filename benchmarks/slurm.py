"""Runs the pipeline here and on Slurm, kills one job and pre-empts another, and compares reports.

sudo benchmarks/with_slurm.sh python3 run.py python benchmarks/slurm.py [--small] [--cpus 2]

It works on any cluster whose nodes see `--folder`.
"""

import argparse
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from project import SMALL, differing, new_project, reports, run, start

SUBMITTED = re.compile(r"(\S+): submitted (\d+)")
# Long enough to be hit before it ends.
LONGER = {
    "run": ["digits"],
    "tasks.digits.backbone": {"model": "pixels"},
    "tasks.digits.train.epochs": 200,
    "tasks.digits.select": {"rule": "accuracy"},
    "tasks.digits.attacks": {
        "cw": {"target": 8, "searches": 2, "steps": 400, "examples": 3, "heads": "selected"},
        "fgs": {"epsilon": 0.02, "examples": 6, "heads": "all"},
    },
}


def busy_job(project, kind, array):
    """A job of `array` that is in the middle of its work."""
    deadline = time.monotonic() + 600
    while not any(project.glob(f".svib/entries/{kind}/*/checkpoint/*")):
        assert time.monotonic() < deadline, f"no checkpoint of {kind} was written"
        time.sleep(0.02)
    command = ["squeue", "--noheader", "--states=RUNNING", "--format=%i", f"--jobs={array}"]
    return subprocess.check_output(command, text=True).split()[0]


def troubled_run(project):
    """Gives how often the stage of the killed job submitted, and the pre-empted job's restarts."""
    process = start(project, "dvc", "repro", SVIB_CHECKPOINT_SECONDS="0.3")
    lines, submissions, restarts = [], 0, 0
    for line in process.stdout:
        lines.append(line)
        if not (match := SUBMITTED.match(line)):
            continue
        stage, array = match.groups()
        print(line.partition(";")[0], flush=True)
        if stage == "train@digits":
            submissions += 1
            if submissions == 1:
                job = busy_job(project, "heads", array)
                subprocess.run(["scancel", "--signal=KILL", job], check=True)
                print(f"killed {job}", flush=True)
        elif stage == "attack@digits" and not restarts:
            job = busy_job(project, "attacks", array)
            # The signal that Slurm sends ahead of a pre-emption or a time limit.
            subprocess.run(["scancel", "--signal=USR2", job], check=True)
            restarts = requeued(job)
            print(f"pre-empted {job}, which has {restarts} restart", flush=True)
    assert process.wait() == 0, "".join(lines)
    return submissions, restarts


def requeued(job):
    for _ in range(120):
        shown = subprocess.check_output(["scontrol", "show", "job", job], text=True)
        if "JobState=PENDING" in shown:
            # Slurm would hold it back for two minutes.
            subprocess.run(["scontrol", "update", f"JobId={job}", "StartTime=now"], check=True)
            return int(re.search(r"Restarts=(\d+)", shown)[1])
        time.sleep(0.5)
    sys.exit(f"{job} was not requeued")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--small", action="store_true", help="a tiny task in place of the defaults")
    parser.add_argument("--cpus", type=int, default=2, help="for each job and for the local run")
    parser.add_argument("--folder", type=Path, help="where to work (default: a temporary folder)")
    parser.add_argument("--against", type=Path, help="a finished project, in place of a local run")
    arguments = parser.parse_args()
    changes = SMALL | LONGER if arguments.small else {}
    slurm = {
        "executor": "slurm",
        "slurm": {"jobs": 2, "options": {"cpus_per_task": arguments.cpus}},
    }
    with tempfile.TemporaryDirectory(dir=arguments.folder) as scratch:
        local = arguments.against or new_project(Path(scratch, "local"), changes, clone=False)
        if not arguments.against:
            run(local, "dvc", "repro", OMP_NUM_THREADS=str(arguments.cpus))
        remote = new_project(Path(scratch, "on slurm"), changes | slurm)
        submissions, restarts = troubled_run(remote)
        # Heads, the lost ones again, and predictions.
        if (submissions, restarts) != (3, 1):
            sys.exit(f"{submissions} submissions and {restarts} restarts: a job was hit too late")
        if different := differing(reports(local), reports(remote)):
            sys.exit(f"These differ: {', '.join(different)}")
        print(f"All {len(reports(local))} report files are identical.")
