"""The `executor` parameter."""

from collections.abc import Sequence
from typing import Any, Protocol

from svib.config.executor import Placement
from svib.work.units import Site, Unit, perform


class Executor(Protocol):
    workers: int

    def run(self, site: Site, units: Sequence[Unit[Any]]) -> set[str]:
        """Finish `units`, and give the keys that were computed."""


class ThisProcess:
    workers = 1

    def run(self, site: Site, units: Sequence[Unit[Any]]) -> set[str]:
        return perform(site, units)


def open_executor(placement: Placement) -> Executor:
    if placement.executor == "process":
        return ThisProcess()
    from svib.work.clusters import Gpus, Slurm

    return Gpus(placement) if placement.executor == "gpus" else Slurm(placement)
