"""The whole of `params.yaml`: checks across sections, and faults as one line."""

import re
from pathlib import Path
from typing import Annotated, Self

from pydantic import ValidationError, model_validator
from pydantic_core import ErrorDetails
from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from svib.config.attacks import Attacks, SelectConfig, variants
from svib.config.backbone import PIXELS, BackboneConfig
from svib.config.data import DataConfig
from svib.config.executor import Placement
from svib.config.heads import GridConfig, HeadConfig, TrainConfig
from svib.config.section import DISTINCT, LISTED, BadKey, Section, choices
from svib.data.sources import SOURCES
from svib.errors import UserError

# Names become folders, DVC stage names and table headers.
NAME = re.compile(r"[A-Za-z][A-Za-z0-9_-]*")
NAME_RULE = "a name starts with a letter and holds only letters, digits, _ and -"
RESERVED = re.compile(r"(test|val|worst)(_.*)?|.*_transfer|accuracy|first_attack|shifted")


class Task(Section):
    data: DataConfig
    backbone: BackboneConfig
    head: HeadConfig
    train: TrainConfig
    grid: GridConfig
    attacks: Attacks
    select: SelectConfig

    @model_validator(mode="after")
    def _sections_agree(self) -> Self:
        if self.data.source not in SOURCES:
            raise BadKey("data.source", f"unknown source; {choices(self.data.source, SOURCES)}")
        source = SOURCES[self.data.source]
        foreign = "size" if source.inputs == "text" else "max_tokens"
        if getattr(self.backbone, foreign) is not None:
            raise BadKey(f"backbone.{foreign}", f"does not apply to {source.inputs}; remove it")
        for option in ("path", "size", "held_out"):
            if getattr(self.data, option) is not None and option not in source.options:
                raise BadKey(f"data.{option}", f"does not apply to {self.data.source}; remove it")
        if self.backbone.model == PIXELS and source.inputs == "text":
            raise BadKey("backbone.model", "cannot read text; name a Hugging Face encoder")
        if source.inputs == "text" and self.backbone.finetune and self.backbone.finetune.augment:
            raise BadKey("backbone.finetune.augment", "does not apply to text; remove it")
        self._check_names()
        self._check_attacks(source.inputs)
        if source.classes:
            self.check_targets(source.classes)
        return self

    def check_targets(self, classes: int) -> None:
        for name, attack in self.attacks.items():
            if (attack.target_class() or 0) >= classes:
                raise BadKey(f"attacks.{name}.target", f"should be a class from 0 to {classes - 1}")

    def _check_names(self) -> None:
        names = variants(self.attacks)
        for name, attack in self.attacks.items():
            if not NAME.fullmatch(name):
                raise BadKey(f"attacks.{name}", NAME_RULE)
            if any(RESERVED.fullmatch(v) or names.count(v) > 1 for v in attack.variants(name)):
                raise BadKey(f"attacks.{name}", "clashes with another result's name; rename it")
        rules = ["first_attack", "accuracy", *names]
        if self.select.rule not in rules:
            raise BadKey("select.rule", f"unknown rule; choose from {', '.join(rules)}")

    def _check_attacks(self, inputs: str) -> None:
        deciding = self.select.attack(self.attacks)
        for name, attack in self.attacks.items():
            key = f"attacks.{name}"
            if attack.inputs != inputs:
                raise BadKey(key, f"attacks {attack.inputs}, but the data is {inputs}; remove it")
            for split in ("test", "val") if deciding in attack.variants(name) else ("test",):
                size = getattr(self.data, split)
                if "all" not in (attack.examples, size) and attack.examples > size:
                    raise BadKey(f"{key}.examples", f"should be at most data.{split}, {size}")


class Params(Placement):
    run: Annotated[tuple[str, ...], LISTED, DISTINCT]
    tasks: dict[str, Task]

    @model_validator(mode="after")
    def _tasks_exist(self) -> Self:
        for name in self.tasks:
            if not NAME.fullmatch(name):
                raise BadKey(f"tasks.{name}", NAME_RULE)
        for name in self.run:
            if name not in self.tasks:
                raise BadKey("run", f"no task is named {name}; {choices(name, self.tasks)}")
        return self


def load_params(path: Path = Path("params.yaml")) -> Params:
    try:
        # DVC's parser. PyYAML would read 1e-4 as a string.
        return Params.model_validate(YAML(typ="safe").load(path))
    except (OSError, YAMLError) as error:
        raise UserError(f"{path.name}: {' '.join(str(error).split())}") from None
    except ValidationError as error:
        raise UserError(f"{path.name}: {_describe(error.errors()[0])}") from None


def _describe(fault: ErrorDetails) -> str:
    path = list(fault["loc"])
    if path[2:3] == ["attacks"]:
        del path[4:5]  # pydantic inserts the attack's kind, which is no key of the file
    cause = fault.get("ctx", {}).get("error")
    if isinstance(cause, BadKey):
        path.append(cause.key)
    if cause is not None:
        problem = str(cause)
    elif fault["type"] == "missing":
        problem = "is missing; add it (see docs/params.md)"
    elif fault["input"] is None:
        problem = "is empty; give it a value (see docs/params.md)"
    elif fault["type"] in ("model_type", "dict_type"):
        problem = f"should be a mapping of keys to values, not {fault['input']!r}"
    else:
        problem = f"{fault['msg'].removeprefix('Input ')}, not {fault['input']!r}"
    key = ".".join(part for part in path if isinstance(part, str))
    return f"{key}: {problem}" if key else problem
