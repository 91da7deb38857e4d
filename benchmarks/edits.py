"""Edits params, data and plugin code before and during runs, and compares with runs from nothing.

python3 run.py python benchmarks/edits.py [--rounds 12] [--seed 0]
"""

import argparse
import os
import random
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from project import STAGE, differing, new_project, reports, run, start
from ruamel.yaml import YAML

# Each has two values, so that earlier states come back and meet DVC's run-cache. By the kind of
# input, with the stage that reads it.
KNOBS = {
    "params": {"epochs": "train", "split": "prepare", "order": "attack", "rule": "compare"},
    "data": {"features": "prepare", "labels": "prepare"},
    "code": {"helper": "train", "library": "train", "noise": "attack"},
}
OBJECTIVE = """import sys
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "lab"))
from terms import scale


def loss(step, k):
    from shelf.weights import WEIGHT

    return step.cross_entropy + k * scale * WEIGHT * step.rate
"""
ATTACK = "def attack(model, inputs, labels, epsilon):\n    return inputs + {} * epsilon\n"


def write(project, state, only=None):
    """The files of `state`, or those that the knob `only` is in. Each is replaced at once."""

    def save(knob, name, content):
        if only in (None, knob) or (knob == "params" and only in KNOBS["params"]):
            (path := project / name).parent.mkdir(parents=True, exist_ok=True)
            with (draft := project / ".draft").open("wb") as file:
                content(file) if callable(content) else file.write(content.encode())
            os.replace(draft, path)

    labels = np.arange(240) % 3
    noise = np.random.default_rng(state["features"]).normal(size=(240, 6))
    features = (noise + 2 * np.eye(6)[labels]).astype("f4")
    # DVC ignores `datasets/`, and does not look into a linked folder.
    save("features", "elsewhere/x.npy", lambda file: np.save(file, features))
    save("labels", "elsewhere/y.npy", lambda file: np.save(file, (labels + state["labels"]) % 3))
    save(None, "plugins/mine.py", OBJECTIVE)
    save(None, "plugins/terms/__init__.py", "from factors import scale\n")
    save("helper", "plugins/factors.py", f"scale = {1 + state['helper']}\n")
    save("library", "lab/shelf/weights.py", f"WEIGHT = 0.0{1 + 2 * state['library']}\n")
    save("noise", "plugins/shift.py", ATTACK.format(1 - 2 * state["noise"]))
    size = {"examples": 12, "heads": "all"}
    attacks = [("fgs", {"epsilon": 0.2, **size}), ("shift", {"epsilon": 0.5, **size})]
    task = {
        "data": {"source": "features", "path": "datasets/blobs", "seed": state["split"]},
        "backbone": {"model": "identity"},
        "head": {"hidden": 16},
        "train": {"epochs": 12 + state["epochs"], "batch_size": 32, "lr": 0.01},
        "grid": {"seeds": [0], "mine": {"k": [1, 2], "marginal": "standard"}},
        "attacks": dict(attacks[:: 1 - 2 * state["order"]]),
        "select": {"rule": ("first_attack", "accuracy")[state["rule"]]},
    }
    save(
        "params",
        "params.yaml",
        lambda file: YAML().dump({"run": ["t"], "tasks": {"t": task}}, file),
    )


def project_in(folder, state, clone=False):
    write(project := new_project(folder, {}, clone), state)
    (project / "datasets").mkdir()
    (project / "datasets/blobs").symlink_to("../elsewhere")
    return project


def edited_runs(folder, rounds, seed):
    """For each round, what was done and the files of `reports/` that then differ from a run from
    nothing. One kind of input is edited before the run, and the next while a stage reads it.
    Drawing takes most of a run, so only every third round goes on from the tables."""
    draw, kinds = random.Random(seed), list(KNOBS)
    state = {knob: 0 for knobs in KNOBS.values() for knob in knobs}
    project = project_in(folder / "edited", state)

    def edit(knob):
        state[knob] = 1 - state[knob]
        write(project, state, knob)

    for round in range(rounds):
        before, during = (draw.choice(list(KNOBS[kinds[(round + n) % 3]])) for n in (0, 1))
        stage = KNOBS[kinds[(round + 1) % 3]][during]
        target = "report@t" if round % 3 == 2 else "compare@t"
        # The second is edited before too, so that its stage has to run.
        edit(before), edit(during)
        process, delay = start(project, "dvc", "repro", target), draw.uniform(0, 1)
        next((line for line in process.stdout if f"Running stage '{stage}@t'" in line), None)
        time.sleep(delay := delay * (4 if stage in ("train", "attack") else 1))
        edit(during)
        output = process.communicate()[0]
        assert process.returncode == 0 or "changed during the run" in output, output
        again = STAGE.findall(run(project, "dvc", "repro", target))
        run(fresh := project_in(folder / f"fresh{round}", state), "dvc", "repro", target)
        done = (
            f"{before} before, and {during} {delay:.1f} s into {stage}, which "
            f"{'stopped' if process.returncode else 'went on'}; {len(again)} stages ran again"
        )
        expected, found = reports(fresh), reports(project)
        yield done, differing(expected, {name: found.get(name) for name in expected})


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rounds", type=int, default=12)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for done, different in edited_runs(Path(scratch), arguments.rounds, arguments.seed):
            print(done, flush=True)
            if different:
                sys.exit(f"These differ: {', '.join(different)}")
    print("The reports were identical in every round.")
