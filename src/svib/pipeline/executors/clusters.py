"""The two kinds of workers: a process for each GPU of this machine, and a Slurm job array."""

import os
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path
from typing import Any

from submitit import Job, LocalExecutor, SlurmExecutor
from submitit.core.utils import FailedJobError
lazy import torch

from svib.core.errors import UserError
from svib.pipeline.executors.config import Placement
lazy from svib.pipeline.executors.workers import JobShare, Workers

YEAR_MINUTES = 365 * 24 * 60
SLURM_MINUTES = 240
# A job that runs out of time is requeued, and goes on from its checkpoint.
MAX_TIMEOUTS = 1000


def visible_gpus() -> list[str]:

    count = torch.cuda.device_count()
    named = os.environ.get("CUDA_VISIBLE_DEVICES")
    return (named.split(",") if named else list(map(str, range(count))))[:count]


class Gpus(Workers):
    def __init__(self, placement: Placement) -> None:
        self._gpus = visible_gpus()
        if not self._gpus:
            raise UserError("params.yaml: executor: PyTorch finds no CUDA device; use process")
        self.workers = len(self._gpus)

    def submit(self, folder: Path, shares: list[JobShare]) -> list[Job[Any]]:
        executor = LocalExecutor(folder)
        executor.update_parameters(timeout_min=YEAR_MINUTES)
        return [
            executor.submit(replace(share, environment={"CUDA_VISIBLE_DEVICES": gpu}))
            for gpu, share in zip(self._gpus, shares, strict=False)
        ]

    def any_alive(self, jobs: list[Job[Any]]) -> bool:
        return not all(job.done() for job in jobs)


class Slurm(Workers):
    def __init__(self, placement: Placement) -> None:
        if shutil.which("sbatch") is None:
            raise UserError("params.yaml: executor: this machine has no sbatch; use process")
        self.workers = placement.slurm.jobs
        self._options: dict[str, Any] = {"time": SLURM_MINUTES, **placement.slurm.options}
        asks_for_gpus = any("gpus" in name or name == "gres" for name in self._options)
        if placement.device == "cuda" and not asks_for_gpus:
            self._options["gpus_per_node"] = 1

    def submit(self, folder: Path, shares: list[JobShare]) -> list[Job[Any]]:
        executor = SlurmExecutor(folder, max_num_timeout=MAX_TIMEOUTS)
        try:
            executor.update_parameters(**{"job_name": shares[0].context.stage, **self._options})
            return executor.submit_array(shares)
        except (ValueError, FailedJobError) as error:
            cause = " ".join(str(error).split())
            raise UserError(
                f"the jobs were refused ({cause}); check slurm.options in params.yaml"
            ) from None

    def any_alive(self, jobs: list[Job[Any]]) -> bool:
        # submitit asks sacct, which a cluster without accounting lacks, and then waits for ever.
        command = ["squeue", "--me", "--all", "--noheader", "--format=%F"]
        answer = subprocess.run(command, capture_output=True, text=True)
        unreachable = answer.returncode != 0
        return unreachable or jobs[0].job_id.partition("_")[0] in answer.stdout.split()
