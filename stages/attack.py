"""Attack the heads: on validation data to choose settings, then on test data."""

from typing import Any

import pandas as pd
from launch import Job, launch

from svib.analysis.measures import head_table, measures
from svib.analysis.selection import select
from svib.attacks.evaluator import evaluate
from svib.attacks.probe import unbounded_attack
from svib.backbones.stored import load_backbone
from svib.classifier import Panel
from svib.config.attacks import AttackConfig
from svib.data.examples import Dataset
from svib.devices import open_device
from svib.formats import read_records
from svib.heads.index import read_index
from svib.heads.stored import load_head
from svib.records import save_attacks


def attack(job: Job) -> None:
    backbone = load_backbone(job.paths.backbone, open_device(job.device))
    dataset, index = Dataset.load(job.paths.splits), read_index(job.paths.heads)
    mle = set(index["head"][index["objective"] == "mle"])
    seen: dict[str, dict[bytes, Any]] = {"val": {}, "test": {}}

    def run(name: str, config: AttackConfig, purpose: str, chosen: pd.Series) -> pd.DataFrame:
        split = "val" if purpose == "val" else "test"
        heads = {head: load_head(job.paths.heads, head) for head in index["head"][chosen]}
        panel, label = Panel(backbone, heads, seen[split]), f"{name} on {split}, {len(heads)} heads"
        sources = mle if purpose == "test" else ()
        records = evaluate(name, config, panel, dataset.splits[split], label, sources)
        return records.assign(split=purpose)

    sound = ~index["failed"]
    deciding = job.task.select.attack(job.task.attacks)
    validation = [
        run(name, config.only(position), "val", sound)
        for name, config in job.task.attacks.items()
        for position, variant in enumerate(config.variants(name))
        if variant == deciding
    ]
    seen["val"].clear()
    table = head_table(index, measures(read_records(job.paths.predictions), *validation))
    chosen = {"all": sound, "selected": select(table, deciding)}
    test = [run(name, c, "test", chosen[c.heads]) for name, c in job.task.attacks.items()]
    probe = run("unbounded", unbounded_attack(dataset.inputs), "probe", chosen["selected"])
    save_attacks(job.paths.attacks, pd.concat([*test, *validation, probe], ignore_index=True))


launch(attack)
