"""The small results that git tracks."""

import json
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from svib.analysis.caveats import caveats, of_groups, of_texts
from svib.analysis.curves import curves
from svib.analysis.masking import masking_checks
from svib.analysis.measures import BALANCED, CLEAN, baselines, guessing, head_table, measures
from svib.analysis.outcomes import Outcome, outcomes
from svib.analysis.selection import acting, selection
from svib.analysis.significance import compare
from svib.analysis.verdict import verdicts
from svib.formats import write_csv
from svib.heads.index import knobs_of
from svib.layout import PRETRAINED
from svib.records import INFORMATION, KEPT


def write_tables(
    folder: Path,
    index: pd.DataFrame,
    predictions: pd.DataFrame,
    training: pd.DataFrame,
    records: pd.DataFrame,
    deciding: str | None,
    kept: float | None = None,
    notes: Sequence[str] = (),
    groups: pd.Series | None = None,
) -> None:
    """`deciding` is the attack that selects settings, or None for clean accuracy. `kept` is the
    information that a fine-tuned backbone keeps. `notes` join the caveats. `groups`, by example,
    are the unit of the intervals."""
    measured, attacks = measures(predictions, records), outcomes(records, "test")
    heads = head_table(index, measured)
    chosen = selection(heads, predictions, deciding)
    heads = pd.concat([index, chosen, heads.drop(columns=index.columns)], axis=1)
    on_test = predictions[predictions["split"] == "test"]
    heads = heads.join(on_test.groupby("head")[list(INFORMATION)].mean(), on="head")
    heads = heads.join(baselines(measured), on="head")
    heads = heads.join(pd.DataFrame(guessing(measured, predictions), heads.index))
    if kept is not None:
        heads.loc[heads["head"] == PRETRAINED, KEPT] = kept
    comparisons, checks = compare(heads, measured, groups), masking_checks(heads, records, groups)
    masked = {check["objective"] for check in checks if not check["passed"]}
    claims = verdicts(heads, measured, attacks, masked, groups)

    (folder / "plots").mkdir(parents=True, exist_ok=True)
    write_csv(folder / "heads.csv", heads)
    write_csv(folder / "comparisons.csv", comparisons)
    write_csv(folder / "curves.csv", curves(heads, attacks))
    write_csv(folder / "plots" / "training.csv", training_curves(heads, training))
    _write_json(folder / "metrics.json", headline(heads, attacks))
    _write_json(folder / "checks.json", checks)
    limits = caveats(heads, comparisons, claims, attacks, acting(heads, deciding))
    notes = [*of_texts(records), *limits, *of_groups(on_test, groups), *notes]
    _write_json(folder / "verdict.json", {"claims": claims, "caveats": notes})


def training_curves(heads: pd.DataFrame, training: pd.DataFrame) -> pd.DataFrame:
    """Each term of the loss in each epoch, as the mean over a selected setting's seeds."""
    chosen = training.merge(heads.loc[heads["selected"], ["head", "objective"]], on="head")
    means = chosen.drop(columns="head").groupby(["objective", "epoch"], sort=False).mean()
    return means.reset_index().melt(["objective", "epoch"], var_name="term").dropna()


def headline(heads: pd.DataFrame, attacks: list[Outcome]) -> dict[str, dict[str, float]]:
    """For each objective, its selected setting and that setting's means over seeds: clean, in
    held-out domains, in each worst case, and under the first variant of each attack."""
    worst = [name for name in heads if name.startswith("worst_") and name.endswith("_accuracy")]
    families: dict[str, list[str]] = {}
    for attack in attacks:
        if attack.access != "transfer":
            kinds = ["success", "distance"] if attack.targeted else ["accuracy"]
            kinds += ["retained"] if f"{attack.name}_retained" in heads else []
            families.setdefault(attack.family, [f"{attack.name}_{kind}" for kind in kinds])
    clean = heads.columns.intersection([*CLEAN, BALANCED], sort=False)
    columns = [*clean, *worst, *(name for names in families.values() for name in names)]
    return {
        str(objective): rows[knobs_of(rows)].iloc[0].to_dict()
        | rows[columns].mean().to_dict()
        | rows.filter([KEPT]).mean().dropna().to_dict()
        for objective, rows in heads[heads["selected"]].groupby("objective", sort=False)
    }


def _write_json(path: Path, content: Any) -> None:
    path.write_bytes(json.dumps(_plain(content), indent=2, allow_nan=False).encode() + b"\n")


def _plain(content: Any) -> Any:
    if isinstance(content, dict):
        return {key: _plain(value) for key, value in content.items()}
    if isinstance(content, list):
        return [_plain(value) for value in content]
    if isinstance(content, float):
        # DVC shows NaN as changed in every diff, and JSON has no infinity.
        return float(f"{content:.6g}") if math.isfinite(content) else None
    return content
