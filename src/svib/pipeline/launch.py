"""One stage on one task, as DVC runs it."""

import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from svib.core.errors import UserError, explained
from svib.core.paths import Layout
from svib.pipeline.dvc_yaml import SCRIPT
from svib.pipeline.executors.runner import running
from svib.pipeline.params import Params, parse_params, read_params
from svib.pipeline.stage import Job
from svib.pipeline.stages import STAGES
from svib.pipeline.watch import Watch


def launch(arguments: Sequence[str]) -> None:
    """Bad input ends it with one line."""
    try:
        params = parse_params(text := read_params(), Path())
        if len(arguments) != 2 or arguments[0] not in STAGES or arguments[1] not in params.tasks:
            raise UserError(f"usage: python {SCRIPT} {'|'.join(STAGES)} {'|'.join(params.tasks)}")
        with explained():
            _run(*arguments, params=params, text=text)
    except UserError as error:
        sys.exit(str(error))


def _run(name: str, task: str, *, params: Params, text: str) -> None:
    job, watch = (
        Job(task, params.tasks[task], params, Layout(task)),
        Watch(task, params.tasks[task], text),
    )
    watch.begin(name)
    if STAGES[name].uses_store:
        with running(name, task, params, watch.fingerprints) as runner:
            STAGES[name].run(replace(job, store_runner=runner))
    # Where `check` runs every time, it spares the slow imports if nothing has changed.
    elif not (name == "check" and watch.unseen() and watch.is_recorded(name)):
        STAGES[name].run(job)
    if name == "check":
        watch.finish_check()
    watch.end(name)
