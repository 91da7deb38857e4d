"""Dealing units out to submitit's jobs, and submitting again what a lost job left undone."""

import os
import shutil
import time
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any
from unittest.mock import patch
from uuid import uuid4

from submitit import Job
from submitit.helpers import Checkpointable

from svib.core.errors import UserError, explained
from svib.core.progress import progress
from svib.pipeline.executors.units import Unit, WorkContext, perform
from svib.store.code import SOURCE

# Rounds of lost jobs that may pass without one entry being finished.
PATIENCE = 3
LONGEST_POLL_SECONDS = 20


@dataclass
class JobShare(Checkpointable):
    """One job's units. When pre-empted it is requeued as it is, since the store has its state."""

    context: WorkContext
    units: list[Unit[Any]]
    environment: dict[str, str] = field(default_factory=dict)

    def __call__(self) -> str | None:
        """A message for the user, if their input was at fault."""
        os.environ.update(self.environment)
        try:
            with explained():
                perform(self.context, self.units)
        except UserError as error:
            return str(error)
        return None


class Workers(ABC):
    workers: int

    @abstractmethod
    def submit(self, folder: Path, shares: list[JobShare]) -> list[Job[Any]]: ...

    @abstractmethod
    def any_alive(self, jobs: list[Job[Any]]) -> bool: ...

    def run(self, context: WorkContext, units: Sequence[Unit[Any]]) -> set[str]:
        keys = {key for unit in units for key in unit.items}
        logs, fruitless = context.store.root / "jobs" / f"{context.stage}-{uuid4().hex[:8]}", 0
        while left := _unfinished(context, units):
            if fruitless == PATIENCE:
                raise UserError(
                    f"{context.stage}: its jobs were lost {PATIENCE} times without a result, "
                    f"perhaps for want of memory; see their logs in {logs}"
                )
            shares = [JobShare(context, left[i :: self.workers]) for i in range(self.workers)]
            # An editable install would hand a queued experiment's jobs the workspace's code.
            path = os.pathsep.join(filter(None, [str(SOURCE), os.environ.get("PYTHONPATH")]))
            with patch.dict(os.environ, PYTHONPATH=path):
                jobs = self.submit(logs, [share for share in shares if share.units])
            names = ", ".join(job.job_id for job in jobs)
            print(f"{context.stage}: submitted {names}; logs in {logs}", flush=True)
            try:
                finished = self._wait(context, jobs, {key for unit in left for key in unit.items})
            except BaseException:
                for job in jobs:
                    job.cancel(check=False)
                raise
            fruitless = 0 if finished else fruitless + 1
        shutil.rmtree(logs, ignore_errors=True)
        return keys

    def _wait(self, context: WorkContext, jobs: list[Job[Any]], keys: set[str]) -> int:
        """Until no job is left. Gives the number of `keys` that were finished."""
        waiting, start, alive = keys, time.monotonic(), True
        with progress(context.stage, len(keys)) as advance:
            while alive:
                time.sleep(min(0.5 + (time.monotonic() - start) / 20, LONGEST_POLL_SECONDS))
                alive = self.any_alive(jobs)
                for job in jobs:
                    # A job that failed for a reason would fail again, so all of them stop.
                    if job.paths.result_pickle.exists() and (message := job.result()):
                        raise UserError(message)
                done = {key for key in waiting if context.store.files(key)}
                waiting = waiting - done
                advance(len(done))
        return len(keys) - len(waiting)


def _unfinished(context: WorkContext, units: Sequence[Unit[Any]]) -> list[Unit[Any]]:
    parts = (
        replace(
            unit, items={k: item for k, item in unit.items.items() if not context.store.files(k)}
        )
        for unit in units
    )
    return [unit for unit in parts if unit.items]
