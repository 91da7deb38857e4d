"""An attack and its transfers, without the store."""

from collections.abc import Collection

import pandas as pd

from svib.attacks.base import Attack
from svib.attacks.evaluator import attack_heads, attacked_rows
from svib.attacks.records import direct_records, others, transfer_records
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
