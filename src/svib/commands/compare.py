"""`svib compare`."""

from io import BytesIO
from pathlib import PurePosixPath
from typing import Any

import pandas as pd
from dvc.exceptions import DvcException
from dvc.repo import Repo
from dvc.scm import resolve_rev

from svib.analysis.revisions import compare_runs, measures_of
from svib.analysis.significance import ALPHA
from svib.commands.project import project_folder
from svib.config.section import choices
from svib.errors import UserError, first_line
from svib.report.text import text_table


def run(a: str, b: str, task: str | None, everything: bool, json: bool) -> None:
    with Repo(str(project_folder())) as repo:
        before, after = read_heads(repo, a), read_heads(repo, b)
    tasks = [name for name in before if name in after]
    if not tasks:
        raise UserError(f"{a} and {b} have no task in common; compare two runs of one task")
    if task and task not in tasks:
        raise UserError(f"{a} and {b} do not both have the task {task}; {choices(task, tasks)}")
    tables = {name: compare_runs(before[name], after[name]) for name in ([task] if task else tasks)}
    if json:
        rows = pd.concat(tables, names=["task"]).reset_index("task")
        print(rows.to_json(orient="records", indent=1))
        return
    print(f"A is {a} and B is {b}. Selected settings on test data, mean +- deviation over seeds.")
    for name, table in tables.items():
        print(f"\n{name}\n\n{describe(table, before[name], after[name], everything)}")


def read_heads(repo: Any, revision: str) -> dict[str, pd.DataFrame]:
    """Each task's `heads.csv`."""
    if revision == "workspace":
        files = {
            p.parent.name: p.read_bytes() for p in project_folder().glob("reports/*/heads.csv")
        }
    else:
        try:
            tree = repo.scm.get_fs(resolve_rev(repo.scm, revision))
        except DvcException as error:
            cure = "name a commit, an experiment from `dvc exp list -A`, or workspace"
            raise UserError(f"{first_line(error)}; {cure}") from None
        reports = PurePosixPath("/", *repo.fs.relparts(repo.root_dir, repo.scm.root_dir), "reports")
        paths = tree.glob(str(reports / "*" / "heads.csv"))
        files = {PurePosixPath(path).parent.name: tree.cat_file(path) for path in paths}
    if not files:
        raise UserError(f"{revision} has no reports/<task>/heads.csv; run `dvc repro` and commit")
    return {name: pd.read_csv(BytesIO(files[name])) for name in sorted(files)}


def describe(
    table: pd.DataFrame, before: pd.DataFrame, after: pd.DataFrame, everything: bool
) -> str:
    notable = (table["verdict"] == "beyond seed noise") | (table["metric"] == "test_accuracy")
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
    listed = "\n".join(f"- {note}" for note in notes)
    return f"{text_table([header, *rows])}\n\n{listed}" if rows else listed


def _spread(mean: float, deviation: float) -> str:
    return f"{mean:.3f}" + ("" if pd.isna(deviation) else f" +- {deviation:.3f}")
