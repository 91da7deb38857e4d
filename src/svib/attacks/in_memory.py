"""An attack and its transfers, without the store."""

from collections.abc import Collection, Mapping, Sequence

import pandas as pd

from svib.attacks.base import Attack
from svib.attacks.distance.attack import Distance
from svib.attacks.distance.judge import Wanted, judged
from svib.attacks.distance.survey import Survey
from svib.attacks.evaluator import attack_heads, attacked_rows
from svib.attacks.records import direct_records, others, transfer_records
from svib.attacks.results import Result
from svib.attacks.transfer import transfer
from svib.data.examples import Examples
from svib.models.classifier import Classifiers


def evaluate(
    name: str,
    attack: Attack,
    classifiers: Classifiers,
    split: Examples,
    label: str,
    sources: Collection[str] = (),
) -> pd.DataFrame:
    """An attack's records. `label` heads the progress bar.

    What an untargeted attack proposes for the heads in `sources` is tried on every other head.
    """
    examples = split[attacked_rows(attack, split)]
    if isinstance(attack, Distance):
        survey = survey_in_memory(name, attack, classifiers, {"test": examples})
        wanted = [
            Wanted(head, row, row < attack.keep)
            for head in classifiers.names
            for row in range(len(examples))
        ]
        return survey.records(wanted, survey.compute(label, attack, "test", wanted), "test").drop(
            columns="split"
        )
    sources = [head for head in classifiers.names if head in sources and attack.transfers]
    direct, transferred = [], []
    for variant, results in enumerate(
        attack_heads(name, attack, classifiers, examples, label, sources)
    ):
        direct.append(direct_records(name, attack.only(variant), examples, results))
        if sent := {source: results[source] for source in sources}:
            transfers = {
                head: transfer(
                    classifiers.head(place),
                    direct_result,
                    [sent[s] for s in others(sent, head)],
                    examples,
                )
                for place, (head, direct_result) in enumerate(results.items())
            }
            parts = name, attack.only(variant), examples, results, transfers, sent
            transferred.append(transfer_records(*parts))
    return pd.concat([*direct, *transferred], ignore_index=True)


def survey_in_memory(
    name: str, attack: Distance, classifiers: Classifiers, splits: Mapping[str, Examples]
) -> Survey:
    def compute(label: str, attack: Distance, split: str, wanted: Sequence[Wanted]) -> list[Result]:
        found = dict(judged(label, attack, classifiers, splits[split], wanted))
        return [found[place] for place in range(len(wanted))]

    return Survey(name, attack, splits, compute)
