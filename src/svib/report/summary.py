"""The short results, which read as well in a terminal as in Markdown."""

import math

from svib.core.section import number
from svib.core.text import text_table
from svib.objectives.index import knobs_of
from svib.objectives.looks import objective_label
from svib.report.answer import about_audit
from svib.report.finding_tables import attacks_table, findings_table, verdict_table
from svib.report.results import Results
from svib.report.style import about_guessing, mean_and_deviation, with_baselines


def summary(results: Results) -> str:
    """What follows the answer."""
    checks, attacks = results.checks, attacks_table(results)
    failed = [check for check in checks if not check["passed"]]
    notes = [
        *filter(None, [about_guessing(results.heads)]),
        *about_audit(results),
        f"Masking checks: {len(checks) - len(failed)} of {len(checks)} passed.",
        *(f"Failed for {objective_label(c['objective'])}: {c['detail']}" for c in failed),
        *results.verdict["caveats"],
    ]
    tables = [findings_table(results, results.main), verdict_table(results)]
    tables += [attacks] * (len(attacks.rows) > 1)
    return "\n\n".join(
        [
            *(
                text_table([table.header, *([*map(str, row)] for row in table.rows)])
                for table in tables
                if table.rows
            ),
            "Selected settings on test data, mean +- standard deviation over seeds:",
            text_table(_results(results)),
            "\n".join(f"- {note}" for note in notes),
        ]
    )


def _results(results: Results) -> list[list[str]]:
    selected, measures = results.selected, results.headline
    groups = {str(name): rows for name, rows in selected.groupby("objective", sort=False)}
    unequal = bool(about_guessing(selected))
    rows = [["", "n", *map(objective_label, groups), "guessing"]]
    for knob in knobs_of(selected):
        values = [seeds[knob].iloc[0] for seeds in groups.values()]
        rows.append([knob, "", *("" if math.isnan(v) else number(v) for v in values), ""])
    for label, count, column, guessed in with_baselines(selected, measures):
        cells = (
            mean_and_deviation(seeds[column], "+-", column in results.distances)
            for seeds in groups.values()
        )
        rows.append([label, count, *cells, guessed])
    return rows if unequal else [row[:-1] for row in rows]
