"""`svib compare`."""

from collections.abc import Sequence

import pandas as pd
from dvc.repo import Repo

from svib.cli.history import read_side
from svib.core.errors import UserError
from svib.core.paths import project_folder
from svib.core.records import KEPT
from svib.core.section import choices
from svib.core.text import text_table
from svib.evaluation.changes import SEEDS_ALONE
from svib.evaluation.measures import CLEAN, Measure
from svib.evaluation.outcomes import BETTER, WORSE
from svib.evaluation.revisions import Records, compare_runs
from svib.evaluation.significance import ALPHA
from svib.evaluation.trials import Run, needs_trials, other_caps, trials
from svib.report.style import about_guessing, digits_for

FINETUNING = "finetune"


def run(a: str, b: str, task: str | None, everything: bool, json: bool) -> None:
    with Repo(str(project_folder())) as repo:
        before, after = read_side(repo, a), read_side(repo, b)
    tasks = [name for name in before if name in after]
    if not tasks:
        raise UserError(f"{a} and {b} have no task in common; compare two runs of one task")
    if task and task not in tasks:
        raise UserError(f"{a} and {b} do not both have the task {task}; {choices(task, tasks)}")
    sides = {name: _sides(before[name], after[name]) for name in ([task] if task else tasks)}
    tables = {name: _table(before[name], after[name], *sides[name]) for name in sides}
    if json:
        rows = pd.concat(tables, names=["task"]).reset_index("task")
        print(rows.to_json(orient="records", indent=1))
        return
    print(f"A is {a} and B is {b}. Selected settings on test data, mean +- deviation over seeds.")
    for name, table in tables.items():
        measures = before[name][0].measures, after[name][0].measures
        print(f"\n{name}\n\n{describe(table, *sides[name][1:], measures, everything)}")
        if guessing := about_guessing(after[name][0].heads):
            print(f"- {guessing}")
        if sides[name][0] == FINETUNING:
            print(_about_trials(table))
        if capped := other_caps([*before[name], *after[name]]):
            print(
                f"- Not compared, since the caps differ: {', '.join(capped)}. Give both one `cap`."
            )


def _table(a: list[Run], b: list[Run], unit: str, *sides: pd.DataFrame) -> pd.DataFrame:
    measures = [measure for measure in a[0].measures if measure.column not in other_caps(a + b)]
    # Other data has other examples, whatever their ids.
    is_paired = unit != FINETUNING and a[0].data == b[0].data
    records = [runs[0].records() if is_paired else Records() for runs in (a, b)]
    return compare_runs(sides[0], sides[1], measures, records, b[0].margins).assign(seeds_of=unit)


def _sides(a: list[Run], b: list[Run]) -> tuple[str, pd.DataFrame, pd.DataFrame]:
    """Whose seeds are the trials, and a table of them for each side."""
    if not needs_trials(a, b):
        return "heads", a[0].heads, b[0].heads
    held_out = [sorted({run.held_out or "none" for run in runs}) for runs in (a, b)]
    if len(a + b) > 2 and held_out[0] != held_out[1]:
        first, second = map(", ".join, held_out)
        raise UserError(f"A holds out {first}, and B {second}; name the same domains on both sides")
    return FINETUNING, trials(a), trials(b)


def _about_trials(table: pd.DataFrame) -> str:
    return (
        "- The backbones differ, so a trial is a fine-tuning seed, with its heads and held-out "
        f"domains averaged: {table['seeds_a'].max()} in A, and {table['seeds_b'].max()} in B. "
        "`svib docs miro` shows how to run and name several."
    )


def describe(
    table: pd.DataFrame,
    before: pd.DataFrame,
    after: pd.DataFrame,
    measures: Sequence[list[Measure]],
    everything: bool,
) -> str:
    main = [m.column for m in measures[0] if m in CLEAN or m.is_mean_distance]
    notable = (table["verdict"] == "beyond seed noise") | table["metric"].isin(main)
    notable |= table["outcome"].isin([BETTER, WORSE])
    rows = [
        [
            *(
                row.metric,
                row.objective,
                _spread(row.mean_a, row.std_a, digits),
                _spread(row.mean_b, row.std_b, digits),
            ),
            *(
                f"{row.difference:+.{digits}f}",
                row.better,
                f"{row.p_holm:.3f}",
                row.verdict,
                row.outcome,
            ),
        ]
        for row in table[notable | everything].itertuples()
        for digits in [digits_for(row.mean_a) if row.unit in ("linf", "l2") else 3]
    ]
    header = ["measure", "objective", "A", "B", "B - A", "better", "p_holm", "verdict", "outcome"]
    counts = table["verdict"].value_counts(sort=False)
    tally = ", ".join(f"{count} {verdict}" for verdict, count in counts.items())
    notes = [f"{table['metric'].nunique()} measures, each tested at {ALPHA}: {tally}."]
    alone = table["metric"][table["interval_over"] == SEEDS_ALONE].unique()
    notes.append("The outcome is of B against A, from a paired 95% interval and the margin.")
    if len(alone) == table["metric"].nunique():
        notes.append(
            "It uses the seeds alone, and leaves out the examples' noise. That needs one data set, "
            "one fine-tuning and both sides' records in DVC's cache; `dvc fetch` brings those."
        )
    elif len(alone):
        notes.append(f"It uses the seeds alone for {', '.join(alone)}.")
    moved = table[table["setting_a"] != table["setting_b"]].drop_duplicates("objective")
    notes += [f"A selects {row.setting_a}, and B {row.setting_b}." for row in moved.itertuples()]
    # A targeted attack's measures count only the examples that a head had right.
    accuracies = table[table["metric"].isin([m.column for m in measures[0] if m.is_accuracy])]
    if len(uneven := accuracies["metric"][accuracies["examples_a"] != accuracies["examples_b"]]):
        notes.append(f"Measured on different numbers of examples: {', '.join(uneven.unique())}.")
    names = [
        {*(m.column for m in listed if m.column in heads), *heads["objective"]}
        for listed, heads in zip(measures, (before, after), strict=True)
    ]
    for side, only in (("A", names[0] - names[1]), ("B", names[1] - names[0])):
        notes += [f"Only in {side}: {', '.join(sorted(only))}."] if only else []
    if KEPT in before and KEPT in after:
        kept = (_spread(heads[KEPT].mean(), heads[KEPT].std()) for heads in (before, after))
        notes.append("Nats kept of the pretrained backbone: {} in A, and {} in B.".format(*kept))
    listed = "\n".join(f"- {note}" for note in notes)
    return f"{text_table([header, *rows])}\n\n{listed}" if rows else listed


def _spread(mean: float, deviation: float, digits: int = 3) -> str:
    return f"{mean:.{digits}f}" + ("" if pd.isna(deviation) else f" +- {deviation:.{digits}f}")
