"""The small results that git tracks."""

import json
import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from svib.core.formats import write_csv
from svib.core.paths import PRETRAINED
from svib.core.records import INFORMATION, KEPT
from svib.evaluation.attack_records import by_attack
from svib.evaluation.caveats import caveats, of_groups, of_texts
from svib.evaluation.curves import curves
from svib.evaluation.findings import Finding, Study
from svib.evaluation.masking import masking_checks
from svib.evaluation.measures import BALANCED, CLEAN, Measure, as_rows, headline
from svib.evaluation.scores import baselines, guessing
from svib.evaluation.selection import acting, in_common
from svib.evaluation.significance import compare
from svib.evaluation.verdict import verdicts
from svib.objectives.index import knobs_of
from svib.objectives.looks import looks


def write_tables(
    folder: Path,
    study: Study,
    predictions: pd.DataFrame,
    training: pd.DataFrame,
    deciding: str | None,
    kept: float | None = None,
    notes: Sequence[str] = (),
) -> None:
    """`deciding` is the attack that selects settings, or None for clean accuracy. `kept` is the
    information that a fine-tuned backbone keeps. `notes` join the caveats."""
    heads, measured, records, groups = study.heads, study.measured, study.records, study.groups
    assert records is not None
    attacks, measures = by_attack(records, "test"), [s.measure for s in measured.values()]
    on_test = predictions[predictions["split"] == "test"]
    heads = heads.join(on_test.groupby("head")[list(INFORMATION)].mean(), on="head")
    heads = heads.join(baselines(measured), on="head")
    heads = heads.join(pd.DataFrame(guessing(measured, predictions), heads.index))
    if kept is not None:
        heads.loc[heads["head"] == PRETRAINED, KEPT] = kept
    comparisons, checks = compare(heads, measured, groups), masking_checks(heads, records, groups)
    masked = {check["objective"] for check in checks if not check["passed"]}
    findings = replace(study, masked=masked).findings()

    (folder / "plots").mkdir(parents=True, exist_ok=True)
    write_csv(folder / "heads.csv", heads)
    write_csv(folder / "comparisons.csv", comparisons)
    write_csv(folder / "curves.csv", curves(heads, attacks, groups))
    write_csv(folder / "plots" / "training.csv", training_curves(heads, training))
    _write_json(folder / "findings.json", findings)
    _write_json(folder / "metrics.json", metrics(heads, measures, findings))
    (folder / "measures.json").write_bytes(json.dumps(as_rows(measures), indent=2).encode() + b"\n")
    _write_json(folder / "checks.json", checks)
    limits = caveats(heads, comparisons, attacks, acting(heads, deciding))
    notes = [*of_texts(records), *limits, *of_groups(on_test, groups), *notes]
    claims = verdicts(findings, study.measures, attacks)
    _write_json(folder / "verdict.json", {"claims": claims, "caveats": notes})


def training_curves(heads: pd.DataFrame, training: pd.DataFrame) -> pd.DataFrame:
    """Each term of the loss in each epoch, as the mean over a selected setting's seeds."""
    chosen = training.merge(heads.loc[heads["selected"], ["head", "objective"]], on="head")
    means = chosen.drop(columns="head").groupby(["objective", "epoch"], sort=False).mean()
    table = means.reset_index().melt(["objective", "epoch"], var_name="term").dropna()
    return table.assign(colour=table["objective"].map(looks(heads)["colour"]))


def metrics(
    heads: pd.DataFrame, measures: list[Measure], findings: Sequence[Finding] = ()
) -> dict[str, dict[str, Any]]:
    """For each objective, its main findings, its selected setting and that setting's means."""
    clean = [measure for measure in measures if measure in (*CLEAN, BALANCED)]
    columns = [measure.column for measure in (*clean, *headline(measures))]
    answers: dict[str, dict[str, Any]] = {}
    for finding in (each for each in findings if each["main"]):
        against = answers.setdefault(finding["a"], {}).setdefault(f"against_{finding['b']}", {})
        against[finding["measure"]] = {
            k: finding[k] for k in ("outcome", "difference", "low", "high")
        }
    return {
        str(objective): answers.get(str(objective), {})
        | rows[knobs_of(rows)].iloc[0].to_dict()
        | rows[columns].mean().to_dict()
        | rows.filter([KEPT]).mean().dropna().to_dict()
        for objective, rows in in_common(heads, columns).groupby("objective", sort=False)
    }


def _write_json(path: Path, content: Any) -> None:
    path.write_bytes(json.dumps(_plain(content), indent=2, allow_nan=False).encode() + b"\n")


def _plain(content: Any) -> Any:
    if isinstance(content, dict):
        return {key: _plain(value) for key, value in content.items()}
    if isinstance(content, list):
        return [_plain(value) for value in content]
    if isinstance(content, np.generic):
        return _plain(content.item())
    if isinstance(content, float):
        # DVC shows NaN as changed in every diff, and JSON has no infinity.
        return float(f"{content:.6g}") if math.isfinite(content) else None
    return content
