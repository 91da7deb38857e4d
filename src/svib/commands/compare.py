"""`svib compare`."""

import pandas as pd
from dvc.repo import Repo

from svib.analysis.measures import CLEAN
from svib.analysis.revisions import compare_runs, measures_of
from svib.analysis.significance import ALPHA
from svib.analysis.trials import Run, needs_trials, trials
from svib.commands.history import read_side
from svib.commands.project import project_folder
from svib.config.section import choices
from svib.errors import UserError
from svib.records import KEPT
from svib.report.style import about_guessing
from svib.report.text import text_table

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
    tables = {
        name: compare_runs(*own).assign(seeds_of=unit) for name, (unit, *own) in sides.items()
    }
    if json:
        rows = pd.concat(tables, names=["task"]).reset_index("task")
        print(rows.to_json(orient="records", indent=1))
        return
    print(f"A is {a} and B is {b}. Selected settings on test data, mean +- deviation over seeds.")
    for name, table in tables.items():
        print(f"\n{name}\n\n{describe(table, *sides[name][1:], everything)}")
        if guessing := about_guessing(after[name][0].heads):
            print(f"- {guessing}")
        if sides[name][0] == FINETUNING:
            print(_about_trials(table))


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
    table: pd.DataFrame, before: pd.DataFrame, after: pd.DataFrame, everything: bool
) -> str:
    notable = (table["verdict"] == "beyond seed noise") | table["metric"].isin(CLEAN)
    rows = [
        [
            *(
                row.metric,
                row.objective,
                _spread(row.mean_a, row.std_a),
                _spread(row.mean_b, row.std_b),
            ),
            *(f"{row.difference:+.3f}", f"{row.p_holm:.3f}", row.verdict),
        ]
        for row in table[notable | everything].itertuples()
    ]
    header = ["measure", "objective", "A", "B", "B - A", "p_holm", "verdict"]
    counts = table["verdict"].value_counts(sort=False)
    tally = ", ".join(f"{count} {verdict}" for verdict, count in counts.items())
    notes = [f"{table['metric'].nunique()} measures, each tested at {ALPHA}: {tally}."]
    moved = table[table["setting_a"] != table["setting_b"]].drop_duplicates("objective")
    notes += [f"A selects {row.setting_a}, and B {row.setting_b}." for row in moved.itertuples()]
    # A targeted attack's measures count only the examples that a head had right.
    accuracies = table[table["metric"].str.endswith("_accuracy")]
    if len(uneven := accuracies["metric"][accuracies["examples_a"] != accuracies["examples_b"]]):
        notes.append(f"Measured on different numbers of examples: {', '.join(uneven.unique())}.")
    names = [{*measures_of(heads), *heads["objective"]} for heads in (before, after)]
    for side, own in (("A", names[0] - names[1]), ("B", names[1] - names[0])):
        notes += [f"Only in {side}: {', '.join(sorted(own))}."] if own else []
    if KEPT in before and KEPT in after:
        kept = (_spread(heads[KEPT].mean(), heads[KEPT].std()) for heads in (before, after))
        notes.append("Nats kept of the pretrained backbone: {} in A, and {} in B.".format(*kept))
    listed = "\n".join(f"- {note}" for note in notes)
    return f"{text_table([header, *rows])}\n\n{listed}" if rows else listed


def _spread(mean: float, deviation: float) -> str:
    return f"{mean:.3f}" + ("" if pd.isna(deviation) else f" +- {deviation:.3f}")
