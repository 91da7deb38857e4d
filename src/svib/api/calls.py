"""The settings of the Python calls that work without a project."""

from typing import Any, Self

from pydantic import field_validator, model_validator

from svib.attacks.config import Attacks, check_attacks
from svib.core.section import BadKey, Section
from svib.objectives.grid import GridConfig
from svib.pipeline.executors.config import Device
from svib.training.config import HeadConfig, TrainConfig


class TrainCall(Section):
    grid: GridConfig
    train: TrainConfig
    head: HeadConfig
    device: Device


class AttackCall(Section):
    inputs: str
    classes: int
    attacks: Attacks

    @field_validator("attacks", mode="before")
    @classmethod
    def _on_all(cls, given: Any) -> Any:
        filled = dict(given) if isinstance(given, dict) else {}
        for name, keys in filled.items():
            if isinstance(keys, dict):
                if keys.get("heads", "all") != "all":
                    raise BadKey(f"{name}.heads", "does not apply; pick heads with Heads.only")
                filled[name] = {"examples": "all", "heads": "all", **keys}
        return filled or given

    @model_validator(mode="after")
    def _attacks_suit(self) -> Self:
        check_attacks(self.attacks, self.inputs, self.classes)
        return self
