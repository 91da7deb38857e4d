"""Attack the heads: on validation data to choose settings, then on test data."""

import pandas as pd
from launch import Job, launch

from svib.analysis.measures import head_table
from svib.analysis.selection import select
from svib.attacks.evaluator import evaluate
from svib.backbones.stored import load_backbone
from svib.classifier import Panel
from svib.config.attacks import AttackConfig
from svib.data.examples import Dataset
from svib.devices import open_device
from svib.formats import read_records, write_records
from svib.heads.index import read_index
from svib.heads.stored import load_head


def attack(job: Job) -> None:
    backbone = load_backbone(job.paths.backbone, open_device(job.device))
    splits = Dataset.load(job.paths.splits).splits
    index = read_index(job.paths.heads)

    def run(name: str, config: AttackConfig, split: str, chosen: pd.Series) -> pd.DataFrame:
        heads = {head: load_head(job.paths.heads, head) for head in index["head"][chosen]}
        label = f"{name} on {split}, {len(heads)} heads"
        return evaluate(name, config, Panel(backbone, heads), splits[split], label).assign(
            split=split
        )

    sound = ~index["failed"]
    deciding = job.task.select.attack(job.task.attacks)
    validation = [
        run(name, config.only(position), "val", sound)
        for name, config in job.task.attacks.items()
        for position, variant in enumerate(config.variants(name))
        if variant == deciding
    ]
    table = head_table(index, read_records(job.paths.predictions), *validation)
    chosen = {"all": sound, "selected": select(table, deciding)}
    test = [run(name, c, "test", chosen[c.heads]) for name, c in job.task.attacks.items()]
    write_records(job.paths.attacks, pd.concat(test + validation))


launch(attack)
