"""Where work runs. None of it enters a key of the store, or a stage's params in `dvc.yaml`."""

from typing import Any, Literal

from pydantic import Field

from svib.core.section import Count, Section

Device = Literal["auto", "cpu", "cuda", "mps"]


class SlurmConfig(Section):
    jobs: Count = 4
    options: dict[str, Any] = Field(default_factory=dict)


class Placement(Section):
    device: Device = "auto"
    executor: Literal["process", "gpus", "slurm"] = "process"
    slurm: SlurmConfig = SlurmConfig()
