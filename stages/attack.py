"""Attack the heads: on validation data to choose settings, then on test data."""

from itertools import chain

import pandas as pd
from launch import Job, launch

from svib.analysis.measures import head_table, measures
from svib.analysis.selection import selection
from svib.formats import read_records
from svib.heads.index import read_index
from svib.records import save_attacks
from svib.steps.attack import Campaign
from svib.steps.requests import on_test, on_validation


def attack(job: Job) -> None:
    index = read_index(job.paths.heads)
    sound = list(index["head"][~index["failed"]])
    mle = list(index["head"][~index["failed"] & (index["objective"] == "mle")])
    deciding = job.task.select.attack(job.task.attacks)
    with job.running("attack") as runner:
        campaign = Campaign(runner, job.paths)
        job.check_attacks(campaign.dataset)
        validation = campaign.run(on_validation(job.task.attacks, deciding, sound))
        on_val = [
            pd.concat(table.drop(columns=["text", "pixels"]) for table in campaign.records(parts))
            for parts in validation
        ]
        predictions = read_records(job.paths.predictions)
        table = head_table(index, measures(predictions, *on_val))
        selected = list(index["head"][selection(table, predictions, deciding)["selected"]])
        requests = on_test(job.task.attacks, campaign.dataset.splits["test"], sound, selected, mle)
        *test, probe = campaign.run(requests)
        save_attacks(job.paths.attacks, chain(*map(campaign.records, [*test, *validation, probe])))


launch(attack)
