"""The user's data and models, which DVC only watches if `dvc.yaml` lists them."""

import json
from pathlib import Path

from ruamel.yaml import YAML

from svib.config.data import HUB
from svib.config.params import Task
from svib.data.places import located, visible
from svib.errors import UserError

# Of splits, and of classes or domains.
LINKED_LEVELS = 2


def outside_inputs(name: str, task: Task) -> dict[str, list[str]]:
    """By stage, as its dependencies. The data's follows `params.yaml`."""
    data, path, model = [], task.data.path, task.backbone.model
    if path and not path.startswith(HUB):
        # DVC does not look into a linked folder.
        data = [f"${{tasks.{name}.data.path}}", *_linked_folders(located(path), LINKED_LEVELS)]
    return {"prepare": data, "finetune": [model] if Path(model).is_dir() else []}


def check_watched(name: str, task: Task) -> None:
    """Otherwise an edited file would leave old results standing."""
    stages = YAML(typ="safe").load(Path("dvc.yaml"))["stages"]
    for stage, wanted in outside_inputs(name, task).items():
        for dep in wanted:
            if dep not in stages[stage]["deps"]:
                raise UserError(
                    f"dvc.yaml: DVC would not notice a change to what {name} reads; add this line "
                    f"to the deps of the stage {stage}: - {json.dumps(dep, ensure_ascii=False)}"
                )


def _linked_folders(folder: Path, levels: int) -> list[str]:
    found = []
    for path in visible(folder) if levels and folder.is_dir() else ():
        if path.is_dir():
            found += [str(path.resolve())] * path.is_symlink() + _linked_folders(path, levels - 1)
    return found
