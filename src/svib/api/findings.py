"""Findings for heads in memory."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from svib.attacks.base import Attack
from svib.attacks.distance.attack import Distance
from svib.attacks.in_memory import evaluate, survey_in_memory
from svib.core.errors import UserError
from svib.data.examples import Examples
from svib.evaluation.config import Comparisons
from svib.evaluation.findings import Study
from svib.evaluation.masking import masking_checks
from svib.evaluation.scores import scores_of
from svib.models.backbones.base import features_of
from svib.models.classifier import Classifiers
from svib.training.predictions import SCORES, scores


def findings_of(
    classifiers: Classifiers,
    index: pd.DataFrame,
    splits: Mapping[str, Examples],
    attacks: Mapping[str, Attack],
    comparisons: Comparisons,
) -> pd.DataFrame:
    """`index` has the heads of `classifiers`, with one setting for each objective."""
    test, pairs = splits["test"], comparisons.pairs_of(list(index["objective"].unique()))
    if not pairs or not set(np.ravel(pairs)) <= set(index["objective"]):
        raise UserError("a finding needs two objectives; keep mle, or name comparisons.pairs")
    parts, mle = [], index[index["objective"] == "mle"]
    for name, attack in attacks.items():
        if not isinstance(attack, Distance):
            sources = list(mle["head"])
            parts.append(
                evaluate(name, attack, classifiers, test, name, sources).assign(split="test")
            )
        elif attack.cap == "auto" and "val" not in splits:
            raise UserError(f"attacks.{name}.cap: auto needs validation data; pass it, or a number")
        else:
            survey = survey_in_memory(name, attack, classifiers, splits)
            parts += survey.with_cap(mle if len(mle) else index).on_test(index, pairs)
    records = pd.concat(parts, ignore_index=True) if parts else None
    heads = index.drop(columns="look", errors="ignore").assign(selected=True, qualified=True)
    checks = [] if records is None else masking_checks(heads, records)
    masked = {check["objective"] for check in checks if not check["passed"]}
    measured = scores_of(_predictions(classifiers, test), records)
    return pd.DataFrame(Study(heads, measured, records, comparisons, masked=masked).findings())


def _predictions(classifiers: Classifiers, test: Examples) -> pd.DataFrame:
    features = features_of(classifiers.backbone, test)
    return pd.concat(
        pd.DataFrame(scores(classifiers.head(place), test, features), columns=SCORES).assign(
            head=head, split="test", example=test.ids, label=test.labels
        )
        for place, head in enumerate(classifiers.names)
    ).reset_index(drop=True)
