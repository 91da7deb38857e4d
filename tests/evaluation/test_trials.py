"""`svib compare` on runs whose backbones differ."""

import json

import numpy as np
import pandas as pd
import pytest
from project import new_project, run
from ruamel.yaml import YAML
from scipy import stats

from svib.core.errors import UserError
from svib.evaluation.measures import SHIFTED_ACCURACY
from svib.evaluation.revisions import compare_runs
from svib.evaluation.trials import Run, needs_trials, trials

MEASURES = [SHIFTED_ACCURACY]


def made(weight, seed, accuracy, held_out="photo"):
    """Five heads, which barely differ from their backbone's `accuracy`."""
    heads = pd.DataFrame({"seed": range(5), "shifted_accuracy": accuracy + np.arange(-2, 3) / 1e4})
    heads = heads.assign(objective="mle", setting="mle", selected=True, shifted_n=100)
    backbone = {"model": "resnet", "finetune": {"seed": seed, "miro": {"weight": weight}}}
    return Run(f"w{weight}-{seed}-{held_out}", heads, backbone, {"held_out": held_out}, MEASURES)


def test_one_backbone_a_side_proves_nothing_however_many_heads_it_has():
    a, b = made(0, 0, 0.7), made(0.1, 0, 0.8)
    assert list(compare_runs(a.heads, b.heads, MEASURES)["verdict"]) == ["beyond seed noise"]
    assert needs_trials([a], [b])
    assert list(compare_runs(trials([a]), trials([b]), MEASURES)["verdict"]) == ["too few seeds"]


def test_heads_stay_the_trials_on_one_backbone_or_on_untuned_ones():
    a = made(0, 0, 0.7)
    assert not needs_trials([a], [a._replace(backbone=a.backbone | {"precision": "tf32"})])
    assert not needs_trials(
        [a._replace(backbone={"size": 75})], [a._replace(backbone={"size": 99})]
    )


def test_a_trial_is_a_seed_averaged_over_its_held_out_domains():
    scores = np.random.default_rng(0).uniform(0.5, 0.9, (2, 5, 2))
    a, b = (
        trials([made(w, s, scores[w, s, d], "ab"[d]) for s in range(5) for d in range(2)])
        for w in range(2)
    )
    (row,) = compare_runs(a, b, MEASURES).itertuples()
    assert (row.seeds_a, row.examples_a) == (5, 200)
    assert row.difference == pytest.approx(scores[1].mean() - scores[0].mean())
    assert row.p == pytest.approx(stats.mannwhitneyu(*scores.mean(2), method="exact").pvalue)


@pytest.mark.parametrize(
    ("runs", "message"),
    [
        ([(0, 0, 0.7), (0.1, 1, 0.7)], "are no trials of one method"),
        ([(0, 0, 0.7), (0, 0, 0.8)], "2 of .* have the fine-tuning seed 0"),
        ([(0, 0, 0.7, "a"), (0, 0, 0.7, "b"), (0, 1, 0.7, "a")], "0 of .* seed 1 and b held out"),
    ],
)
def test_runs_that_are_not_one_of_each_trial_are_refused(runs, message):
    with pytest.raises(UserError, match=message):
        trials([made(*own) for own in runs])


def test_the_command_takes_patterns_and_lists_of_experiments(tmp_path, warm):
    project = new_project(tmp_path / "project", {"run": ["pacs"]}, clone=False)
    (project / "dvc.yaml").unlink()
    for task in ("pacs", "untouched"):
        (project / "reports" / task).mkdir(parents=True)
    made(0, 0, 0.5).heads.to_csv(project / "reports/untouched/heads.csv")
    for name, own in {
        f"{'pm'[w]}-{s}": made(w, s, w / 2 + s / 10) for w in (0, 1) for s in (0, 1)
    }.items():
        own.heads.to_csv(project / "reports/pacs/heads.csv")
        sections = {"finetune": ("backbone", own.backbone), "prepare": ("data", own.data)}
        stages = {
            f"{stage}@pacs": {"cmd": "", "params": {"params.yaml": {f"tasks.pacs.{key}": values}}}
            for stage, (key, values) in sections.items()
        }
        YAML().dump({"schema": "2.0", "stages": stages}, project / "dvc.lock")
        run(project, "git", "add", "--all")
        run(project, "dvc", "exp", "save", "--name", name)
    test, other = json.loads(run(project, "svib", "compare", "p-*", "m-0,workspace", "--json"))
    assert (other["seeds_of"], other["verdict"]) == ("heads", "identical")
    assert (test["seeds_of"], test["seeds_a"], test["seeds_b"]) == ("finetune", 2, 2)
    assert test["difference"] == pytest.approx(0.5)
    assert "a trial is a fine-tuning seed" in run(project, "svib", "compare", "p-0", "m-0")
    assert "no experiment's name fits q*" in run(project, "svib", "compare", "q*", succeeds=False)
