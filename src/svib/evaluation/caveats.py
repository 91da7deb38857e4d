"""What limits the conclusions of a study, in plain sentences."""

import math

import pandas as pd

from svib.core.paths import PRETRAINED
from svib.core.section import number
from svib.evaluation.attack_records import TEXT_NORMS, AttackRecords, changeable_counts, worst_cases
from svib.evaluation.measures import VAL_BALANCED
from svib.evaluation.selection import MOST_LOSS, looks_of, reference
from svib.evaluation.significance import ALPHA
from svib.objectives.index import knobs_of
from svib.objectives.looks import objective_label

FEW_EXAMPLES, FEW_GROUPS, MOST_NAMED = 100, 20, 8


def caveats(
    heads: pd.DataFrame,
    comparisons: pd.DataFrame,
    attacks: list[AttackRecords],
    deciding: str | None,
) -> list[str]:
    """`deciding` is the attack that selected the settings, or None."""
    tuned = heads[heads[knobs_of(heads)].notna().any(axis=1)]
    notes = [*_of_method(heads, attacks), *_of_selection(heads), *_seen_in_pretraining(heads)]
    notes += [*_too_few_seeds(comparisons), *_of_attacks(attacks), *_edges(tuned)]
    if deciding is None and tuned["setting"].nunique() > tuned["objective"].nunique():
        notes.append("Clean accuracy selected the settings, which favours weak bottlenecks.")
    budgets = tuned.groupby("objective", sort=False)["setting"].nunique()
    if budgets.nunique() > 1:
        counts = ", ".join(f"{objective_label(name)} {n}" for name, n in budgets.items())
        notes.append(f"The numbers of settings tried are unequal ({counts}); more is an advantage.")
    if failed := list(heads["head"][heads["failed"]]):
        notes.append(f"Diverged and left out: {', '.join(failed)}.")
    return notes


def of_texts(records: pd.DataFrame) -> list[str]:
    """How many texts each attack could change."""
    if "changeable" not in records:
        return []
    tested = records[records["split"] == "test"]
    if (found := changeable_counts(tested)).empty:
        return []
    counts = ", ".join(f"{row.Index} {row.changeable} of {row.given}" for row in found.itertuples())
    notes = [f"Texts that each attack could change, which alone count in its numbers: {counts}."]
    if idle := list(found.index[found["idle"]]):
        notes.append(
            f"There is no finding from {', '.join(idle)}, for want of texts to change. Synonyms "
            "are English; deepwordbug acts on any script."
        )
    for side in tested["side"].dropna()[:1]:
        changed = "both texts" if side == "both" else f"the {side} text"
        notes.append(f"The attacks change {changed} of each pair.")
    return notes


def of_groups(tested: pd.DataFrame, groups: pd.Series | None) -> list[str]:
    if groups is None:
        return []
    count = groups[tested["example"].unique()].nunique()
    few = " That is few, so they are wide; more groups help more than more examples."
    return [
        f"Intervals are over the {count:,} groups of the test split." + few * (count < FEW_GROUPS)
    ]


def _of_method(heads: pd.DataFrame, attacks: list[AttackRecords]) -> list[str]:
    if any(attack.is_distance for attack in attacks):
        return []
    norm = "edits" if any(attack.norm in TEXT_NORMS for attack in attacks) else "linf"
    fresh = " That also tests the selected settings on fresh seeds, until the findings are decided."
    return [
        "No attack here is checked for convergence, so robustness may be too high. Add "
        f"`nearest: {{kind: distance, norm: {norm}}}` as the first of `attacks`."
        + fresh
        * (not looks_of(heads).any())
    ]


def _of_selection(heads: pd.DataFrame) -> list[str]:
    notes, trained = [], heads[~heads["failed"]]
    passed_over, left_out = [], []
    for objective, rows in trained[trained["objective"] != PRETRAINED].groupby(
        "objective", sort=False
    ):
        if rows["qualified"].any():
            passed_over += list(rows["setting"][~rows["qualified"]].unique())
        elif objective == "mle":
            notes.append("MLE has collapsed, so no claim is judged against it.")
        else:
            best = rows.groupby("setting")[VAL_BALANCED.column].mean().max()
            left_out.append(f"{objective_label(objective)} (at best {best:.3f})")
    if left_out:
        level = reference(heads[looks_of(heads) == 0])
        notes.append(
            f"No setting qualifies for {', '.join(left_out)}, so none is selected and no claim "
            f"is supported for it. Each has collapsed, or is over {100 * MOST_LOSS:g} points below "
            f"MLE's balanced accuracy of {level:.3f} on validation data. Try weaker "
            "settings, or more epochs."
        )
    if passed_over:
        notes.append(f"Too inaccurate on validation data to be selected: {_some(passed_over)}.")
    counts = trained.groupby("setting", sort=False)["collapsed"].agg(["sum", "size"])
    if collapsed := [f"{name} ({n} of {size})" for name, n, size in counts.itertuples() if n]:
        notes.append(
            f"These heads have collapsed, and name one class for nearly every input: "
            f"{_some(collapsed)}. Their accuracy under attack is no robustness."
        )
    return notes


def _some(names: list[str]) -> str:
    more = f", and {len(names) - MOST_NAMED} more in heads.csv" * (len(names) > MOST_NAMED)
    return ", ".join(names[:MOST_NAMED]) + more


def _seen_in_pretraining(heads: pd.DataFrame) -> list[str]:
    for head in heads[heads["head"] == PRETRAINED].itertuples():
        val, test = head.val_accuracy, head.test_accuracy
        error = math.sqrt(val * (1 - val) / head.val_n + test * (1 - test) / head.test_n)
        if val - test > max(3 * error, MOST_LOSS):
            return [
                f"`pretrained` has {val:.1%} of the validation examples right and {test:.1%} of "
                "the test ones. If the backbone was trained on the first, set data.val_from: test."
            ]
    return []


def _too_few_seeds(comparisons: pd.DataFrame) -> list[str]:
    notes = []
    family = comparisons.groupby("metric")["p"].transform("size")
    ways = map(math.comb, comparisons["n_a"] + comparisons["n_b"], comparisons["n_a"], strict=True)
    if any(tests >= ALPHA * count for tests, count in zip(family, ways, strict=True)):
        notes.append(
            f"Too few seeds: some tests in comparisons.csv cannot reach p_holm < {ALPHA}, "
            "however large the difference. Add seeds."
        )
    return notes


def _of_attacks(attacks: list[AttackRecords]) -> list[str]:
    notes, direct = (
        [],
        [attack for attack in attacks if attack.access not in ("transfer", "distance")],
    )
    counts = {attack.family: attack.records["example"].nunique() for attack in direct}
    if few := [f"{name} {count}" for name, count in counts.items() if count < FEW_EXAMPLES]:
        notes.append(
            f"Few examples were attacked ({', '.join(few)}), so those numbers only illustrate. "
            "Raise `examples` before you quote one."
        )
    searched = {(attack.norm, attack.budget) for attack in direct if attack.access == "iterative"}
    cases = [case for case in worst_cases(attacks) if not case.dealt]
    if weak := [case.name for case in cases if (case.norm, case.budget) not in searched]:
        notes.append(f"No iterative attack used the whole budget of {', '.join(weak)}; add one.")
    return notes


def _edges(tuned: pd.DataFrame) -> list[str]:
    edges = []
    for objective, rows in tuned.groupby("objective", sort=False):
        for knob in knobs_of(rows) if rows["selected"].any() else ():
            value = rows[knob][rows["selected"]].iloc[0]
            lowest, highest = rows[knob].min(), rows[knob].max()
            if lowest < highest and (value == highest or 0 != value == lowest):
                edges.append(f"{objective_label(objective)} {knob} {number(value)}")
    if not edges:
        return []
    return [f"Selected at the edge of the grid, so a wider one may do better: {', '.join(edges)}."]
