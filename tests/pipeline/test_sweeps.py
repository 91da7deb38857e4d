"""Sweeps of a tiny `reviews` through DVC, in temporary repositories."""

import json
import os
import re
import shutil
from io import StringIO

import pandas as pd
import pytest
from kills import killed_run, timed_run
from project import (
    PATH,
    SMALL,
    STAGE,
    commit,
    computed,
    counts,
    differing,
    edit_params,
    new_project,
    reports,
    run,
)

pytestmark = pytest.mark.usefixtures("warm")

PARAMS = SMALL | {
    "run": ["reviews"],
    "tasks.reviews.attacks": {"deepwordbug": {"examples": 3, "heads": "all"}},
}
BETA = "tasks.reviews.grid.vib.beta"
HEADS = "reports/reviews/heads.csv"


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    project = new_project(tmp_path_factory.mktemp("sweeps") / "first", PARAMS)
    seconds = timed_run(project)
    run(project, "dvc", "remote", "add", "--default", "shared", project.parent / "remote")
    commit(project)
    run(project, "dvc", "push")
    return project, seconds


@pytest.fixture
def scratch(finished, tmp_path):
    return shutil.copytree(finished[0], tmp_path / "copy")


@pytest.fixture(scope="module")
def colleague(finished):
    """A clone with an empty store, which pulled and then added a beta."""
    project = finished[0].with_name("second")
    run(finished[0], "git", "clone", ".", project)
    run(project, "dvc", "pull")
    change(project, {BETA: [0.01, 0.03, 0.1]})
    return project, run(project, "dvc", "repro"), reports(project)


def change(project, changes):
    edit_params(project / "params.yaml", changes, project / "params.yaml")


def accuracies(text):
    return pd.read_csv(StringIO(text), index_col="head").filter(like="_accuracy").astype(float)


def test_a_new_beta_after_a_pull_costs_only_its_own_heads(finished, colleague):
    project, output, _ = colleague
    assert counts(output)["train@reviews", "heads"] == (2, 8)
    # On validation and test data. The unbounded attack adds two if the new beta is selected.
    heads = pd.read_csv(project / HEADS)
    won = heads["selected"][heads["beta"] == 0.03].sum()
    assert computed(output) == {
        ("train@reviews", "heads"): 2,
        ("train@reviews", "predictions"): 2,
        ("attack@reviews", "attack results"): 4 + won,
        ("attack@reviews", "transfers"): 2,
    }
    before, after = (accuracies((folder / HEADS).read_text()) for folder in (finished[0], project))
    pd.testing.assert_frame_equal(after.loc[before.index], before)


def test_removing_it_and_changing_the_executor_computes_nothing(finished, colleague, tmp_path):
    project = shutil.copytree(colleague[0], tmp_path / "copy")
    change(project, {BETA: [0.1, 1e-2], "executor": "slurm"})
    # Stand-ins that fail, so that no job can reach a real cluster.
    for command in ("sbatch", "srun"):
        (tmp_path / command).symlink_to(shutil.which("false"))
    output = run(project, "dvc", "repro", PATH=f"{tmp_path}{os.pathsep}{PATH}")
    assert counts(output)["train@reviews", "heads"] == (0, 8)
    assert computed(output) == {}
    assert differing(reports(project), reports(finished[0])) == []


def test_overlapping_queued_experiments_share_work_and_use_their_own_code(scratch, colleague):
    loss = scratch / "src/svib/objectives/loss.py"
    queue = ("dvc", "exp", "run", "--queue", "--name")
    run(scratch, *queue, "wide", "-S", f"{BETA}=[0.01,0.03,0.1]", "compare@reviews")
    run(scratch, *queue, "narrow", "-S", f"{BETA}=0.03", "compare@reviews")
    # An editable install of this workspace, broken after the experiments were queued.
    loss.write_text("raise SystemExit('the workspace was imported')")
    run(scratch, "dvc", "exp", "run", "--run-all", "--jobs", "2", PYTHONPATH=str(scratch / "src"))

    refs = run(scratch, "git", "show-ref").splitlines()
    commits = {ref.split("/")[-1]: ref.split()[0] for ref in refs}
    wide, narrow = (
        run(scratch, "git", "show", f"{commits[name]}:{HEADS}") for name in ("wide", "narrow")
    )
    assert wide.encode() == colleague[2][HEADS]
    assert len(accuracies(narrow)) == 7
    pd.testing.assert_frame_equal(
        accuracies(narrow), accuracies(wide).loc[accuracies(narrow).index]
    )
    logs = [run(scratch, "dvc", "queue", "logs", name) for name in ("wide", "narrow")]
    assert sum(counts(log)["train@reviews", "heads"][0] for log in logs) == 2

    tests = json.loads(run(scratch, "svib", "compare", "HEAD", "narrow", "--json"))
    assert {test["verdict"] for test in tests if test["objective"] == "mle"} == {"identical"}
    assert {test["setting_b"] for test in tests if test["objective"] == "vib"} == {"vib-beta0.03"}


def test_editing_the_loss_retrains_but_attacks_only_heads_that_changed(scratch):
    loss = scratch / "src/svib/objectives/loss.py"
    loss.write_text(loss.read_text().replace("0.5 * twice", "0.4 * twice"))
    run(scratch, "svib", "prune")
    output = run(scratch, "dvc", "repro", "attack@reviews")
    assert STAGE.findall(output) == ["train@reviews", "attack@reviews"]
    assert counts(output)["train@reviews", "heads"] == (8, 0)
    # The two mle heads and `pretrained` have no rate, and come out the same.
    # The information estimates use the loss's terms.
    assert counts(output)["train@reviews", "predictions"] == (9, 0)
    assert counts(output)["attack@reviews", "attack results"][1] == 3 * 3


def test_a_run_that_is_killed_again_and_again_ends_in_the_same_reports(finished, tmp_path):
    project = new_project(tmp_path / "killed", PARAMS)
    assert len(killed_run(project, finished[1], kills=4, seed=0, checkpoint_seconds="0.05")) >= 3
    assert differing(reports(project), reports(finished[0])) == []


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["nowhere"], r"nowhere.*name a commit"),
        (["HEAD~1"], "HEAD~1 holds no results"),
        (["HEAD", "--task", "review"], "did you mean reviews"),
    ],
)
def test_comparing_what_is_not_there_says_why(finished, arguments, message):
    output = run(finished[0] / "src", "svib", "compare", *arguments, succeeds=False)
    assert re.fullmatch(f".*{message}.*\n", output)
