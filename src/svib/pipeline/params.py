"""The whole of `params.yaml`, with the checks across its sections."""

from functools import lru_cache
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import model_validator
from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from svib.attacks.config import Attacks, SelectConfig, check_attacks, variants
from svib.attacks.distance.attack import Distance
from svib.core.errors import UserError
from svib.core.plugins import plugins_of
from svib.core.section import DISTINCT, LISTED, NAME, NAME_RULE, BadKey, Section, choices, validated
from svib.data.config import HUB, DataConfig
from svib.data.locations import located
from svib.data.sources import SOURCES, check_source
from svib.evaluation.config import Comparisons
from svib.models.backbones.config import IDENTITY, PIXELS, BackboneConfig
from svib.objectives.grid import GridConfig
from svib.pipeline.executors.config import Placement
from svib.training.config import HeadConfig, TrainConfig


class Task(Section):
    data: DataConfig
    backbone: BackboneConfig
    head: HeadConfig
    train: TrainConfig
    grid: GridConfig
    attacks: Attacks
    select: SelectConfig
    comparisons: Comparisons = Comparisons()

    @property
    def distances(self) -> dict[str, Distance]:
        return {name: each for name, each in self.attacks.items() if isinstance(each, Distance)}

    @property
    def has_fresh_seeds(self) -> bool:
        return bool(self.distances) or "comparisons" in self.model_fields_set

    @model_validator(mode="after")
    def _sections_agree(self) -> Self:
        check_source(self.data)
        source = SOURCES[self.data.source]
        self._check_backbone(source.inputs)
        check_attacks(self.attacks, source.inputs, source.classes)
        if not self.backbone.standardise and any(a.unit == "std" for a in self.attacks.values()):
            raise BadKey("backbone.standardise", "should be true, since the attacks have unit: std")
        rules = ["first_attack", "accuracy", *variants(self.attacks)]
        if self.select.rule not in rules:
            raise BadKey("select.rule", f"unknown rule; choose from {', '.join(rules)}")
        self._check_counts()
        self.comparisons.check(self.grid.objectives, self.attacks)
        return self

    def _check_backbone(self, inputs: str) -> None:
        backbone = self.backbone
        applies = {"size": "image", "max_tokens": "text", "pooling": "text"}
        for key in backbone.model_dump(exclude_defaults=True).keys() & applies:
            if applies[key] != inputs and getattr(backbone, key) != "first":
                raise BadKey(f"backbone.{key}", f"does not apply to {inputs}; remove it")
        if inputs == "features" and backbone.model != IDENTITY:
            raise BadKey("backbone.model", f"should be {IDENTITY}, since the data is features")
        if {PIXELS: "image", IDENTITY: "features"}.get(backbone.model, inputs) != inputs:
            raise BadKey("backbone.model", f"cannot read {inputs}; name a pretrained model")
        if inputs == "text" and backbone.finetune and backbone.finetune.augment:
            raise BadKey("backbone.finetune.augment", "does not apply to text; remove it")

    def _check_counts(self) -> None:
        deciding = self.select.attack(self.attacks)
        for name, attack in self.attacks.items():
            if "examples" not in attack.model_fields_set:
                continue
            for split in ("test", "val") if deciding in attack.variants(name) else ("test",):
                size, count = getattr(self.data, split), attack.examples
                if isinstance(size, int) and isinstance(count, int) and count > size:
                    key = f"attacks.{name}.examples"
                    raise BadKey(key, f"should be at most data.{split}, {size}")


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
    return parse_params(read_params(path), path.parent)


def read_params(path: Path = Path("params.yaml")) -> str:
    try:
        return path.read_text("utf-8")
    except (OSError, UnicodeDecodeError) as error:
        raise UserError(f"params.yaml: {error}") from None


@lru_cache(maxsize=1)
def as_yaml(text: str) -> Any:
    """With DVC's parser. PyYAML would read 1e-4 as a string."""
    return YAML(typ="safe").load(text)


def parse_params(text: str, project: Path) -> Params:
    try:
        return validated(Params, as_yaml(text), plugins_of(project))
    except YAMLError as error:
        raise UserError(f"params.yaml: {' '.join(str(error).split())}") from None
    except UserError as error:
        raise UserError(f"params.yaml: {error}") from None


def outside_paths(task: Task) -> dict[str, Path]:
    data, model = task.data.path, Path(task.backbone.model)
    found = {"data": located(data)} if data and not data.startswith(HUB) else {}
    return found | ({"model": model} if model.is_dir() else {})
