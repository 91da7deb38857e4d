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

from svib.errors import UserError, explained
from svib.progress import progress
from svib.store.imports import SOURCE
from svib.work.units import Site, Unit, perform

# Rounds of lost jobs that may pass without one entry being finished.
PATIENCE = 3
LONGEST_POLL_SECONDS = 20


@dataclass
class Share(Checkpointable):
    """One job's units. When pre-empted it is requeued as it is, since the store has its state."""

    site: Site
    units: list[Unit[Any]]
    environment: dict[str, str] = field(default_factory=dict)

    def __call__(self) -> str | None:
        """A message for the user, if their input was at fault."""
        os.environ.update(self.environment)
        try:
            with explained():
                perform(self.site, self.units)
        except UserError as error:
            return str(error)
        return None


class Workers(ABC):
    workers: int

    @abstractmethod
    def submit(self, folder: Path, shares: list[Share]) -> list[Job[Any]]: ...

    @abstractmethod
    def any_alive(self, jobs: list[Job[Any]]) -> bool: ...

    def run(self, site: Site, units: Sequence[Unit[Any]]) -> set[str]:
        keys = {key for unit in units for key in unit.items}
        logs, fruitless = site.store.root / "jobs" / f"{site.stage}-{uuid4().hex[:8]}", 0
        while left := _unfinished(site, units):
            if fruitless == PATIENCE:
                raise UserError(
                    f"{site.stage}: its jobs were lost {PATIENCE} times without a result, perhaps "
                    f"for want of memory; see their logs in {logs}"
                )
            shares = [Share(site, left[i :: self.workers]) for i in range(self.workers)]
            # An editable install would hand a queued experiment's jobs the workspace's code.
            path = os.pathsep.join(filter(None, [str(SOURCE), os.environ.get("PYTHONPATH")]))
            with patch.dict(os.environ, PYTHONPATH=path):
                jobs = self.submit(logs, [share for share in shares if share.units])
            names = ", ".join(job.job_id for job in jobs)
            print(f"{site.stage}: submitted {names}; logs in {logs}", flush=True)
            try:
                finished = self._wait(site, jobs, {key for unit in left for key in unit.items})
            except BaseException:
                for job in jobs:
                    job.cancel(check=False)
                raise
            fruitless = 0 if finished else fruitless + 1
        shutil.rmtree(logs, ignore_errors=True)
        return keys

    def _wait(self, site: Site, jobs: list[Job[Any]], keys: set[str]) -> int:
        """Until no job is left. Gives the number of `keys` that were finished."""
        waiting, start, alive = keys, time.monotonic(), True
        with progress(site.stage, len(keys)) as advance:
            while alive:
                time.sleep(min(0.5 + (time.monotonic() - start) / 20, LONGEST_POLL_SECONDS))
                alive = self.any_alive(jobs)
                for job in jobs:
                    # A job that failed for a reason would fail again, so all of them stop.
                    if job.paths.result_pickle.exists() and (message := job.result()):
                        raise UserError(message)
                done = {key for key in waiting if site.store.files(key)}
                waiting = waiting - done
                advance(len(done))
        return len(keys) - len(waiting)


def _unfinished(site: Site, units: Sequence[Unit[Any]]) -> list[Unit[Any]]:
    parts = (
        replace(unit, items={k: item for k, item in unit.items.items() if not site.store.files(k)})
        for unit in units
    )
    return [unit for unit in parts if unit.items]
