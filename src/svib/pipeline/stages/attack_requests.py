"""Which attack runs on which heads and split."""

import pandas as pd

from svib.attacks.distance.survey import Survey
from svib.attacks.probe import PROBE_SIZE, unbounded_attack
from svib.evaluation.selection import looks_of, under_test
from svib.pipeline.stage import Job
from svib.pipeline.stages.attack_results import Request
from svib.pipeline.stages.distance_results import StoredSearches
from svib.pipeline.stages.inputs import dataset_of


def surveys_of(job: Job) -> dict[str, Survey]:
    """Of the attacks of the kind `distance`. The first is the main one."""
    stored, splits = StoredSearches(job), dataset_of(job).splits
    return {name: Survey(name, each, splits, stored) for name, each in job.task.distances.items()}


def baseline(grid: pd.DataFrame) -> pd.DataFrame:
    """The heads that set a cap: MLE's, or if they all diverged the first setting's."""
    return grid[grid["setting"] == grid["setting"].iloc[0]]


def on_validation(job: Job, heads: pd.DataFrame) -> list[Request]:
    """The one variant that selects settings, if any does and it is no distance."""
    return [
        Request(name, attack.only(position), "val", list(heads["head"]))
        for name, attack in job.task.attacks.items()
        for position, variant in enumerate(attack.variants(name))
        if variant == job.task.select.attack(job.task.attacks) and name not in job.task.distances
    ]


def on_test(job: Job, heads: pd.DataFrame) -> list[Request]:
    """Each attack but the distances, and last the probe of the masking checks. Of fresh seeds they
    take the first look's."""
    heads = heads[~heads["failed"] & (looks_of(heads) <= 1)]
    attacks, selected = job.task.attacks, under_test(heads)
    chosen = {"all": heads, "selected": selected}
    most = max(PROBE_SIZE if a.examples == "all" else a.examples for a in attacks.values())
    test, first = dataset_of(job).splits["test"], next(iter(attacks.values()))
    probe = unbounded_attack(test, min(PROBE_SIZE, most), first)
    mle = list(selected["head"][selected["objective"] == "mle"])
    return [
        *(
            Request(name, a, "test", list(chosen[a.heads]["head"]), mle if a.transfers else ())
            for name, a in attacks.items()
            if name not in job.task.distances
        ),
        Request("unbounded", probe, "probe", list(selected["head"])),
    ]
