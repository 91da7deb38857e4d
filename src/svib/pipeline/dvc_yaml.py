"""`dvc.yaml`, from the stages' declarations. Stages that the user added there are left alone."""

import re
from collections.abc import Callable, Mapping
from io import StringIO
from itertools import takewhile
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap

from svib.pipeline.params import Params, Task, outside_paths
from svib.pipeline.stage import TASK, cached
from svib.pipeline.stages import RECORDED, STAGES
from svib.store.code import Code
from svib.store.files import files

PIPELINE, SCRIPT = Path("dvc.yaml"), "stages/run.py"
# It stands for the code in a project that uses an installed svib. The script checks it.
VERSION_FILE = "stages/version.txt"
HEADER = "# `svib upgrade` writes svib's stages, and keeps any that you add.\nstages: {}\n"
# What the user may have set on one of our stages.
KEPT_KEYS = ("frozen", "desc", "meta")


def pipeline_text(params: Params, project: Path, old: str = HEADER) -> str:
    outside = {name: outside_paths(params.tasks[name]) for name in params.run}
    files = [data_dependency(n) for n in outside if outside[n].get("data", Path()).is_file()]
    has_folder = any(path.is_dir() for paths in outside.values() for path in paths.values())

    def write(stages: dict[str, Any]) -> None:
        for name, stage in STAGES.items():
            before = stages.get(name, {})
            entry = _entry(name, files * (name == "check" or "data" in stage.outside), project)
            if name == "check":  # It turns this on when it meets what DVC cannot watch.
                entry["always_changed"] = has_folder or before.get("always_changed", False)
            stages[name] = entry | {key: before[key] for key in KEPT_KEYS if key in before}

    new = edited(old, write)
    # YAML counts a comment above a stage to the stage before it, which may have been replaced.
    for comment, start in re.findall(r"(?m)^((?:  #.*\n)+)(  [^ #]+:)", old):
        new = new if comment in new else new.replace(f"\n{start}", f"\n{comment}{start}", 1)
    return new


def edited(text: str, change: Callable[[dict[str, Any]], object]) -> str:
    """With `change` made to its stages, and its comments kept."""
    yaml = YAML()
    yaml.indent(sequence=4, offset=2)
    yaml.width = 10_000
    change((pipeline := yaml.load(text))["stages"])
    pipeline["stages"].fa.set_block_style()
    yaml.dump(pipeline, out := StringIO())
    return out.getvalue()


def data_dependency(task: str) -> str:
    """How `dvc.yaml` lists a task's data, if that is one file."""
    return f"${{tasks.{task}.data.path}}"


def code_dependencies(name: str, project: Path) -> list[str]:
    """The files that the stage and its params can reach, or the folders that hold nothing else."""
    if not (project / "src/svib").is_dir():
        return [VERSION_FILE]
    stage = STAGES[name]
    # A later stage that reads the same section follows the first one's outputs.
    earlier = {s for other in takewhile(name.__ne__, STAGES) for s in STAGES[other].params}
    fields = (Task.model_fields[section] for section in stage.params if section not in earlier)
    sections = (getattr(field.annotation, "__module__", "") for field in fields)
    reached = set(Code(stage.run, *sections, source=project / "src").files)
    found = set()
    for folder in {path.parent for path in reached}:
        inside = {folder / name for name, _ in files(folder)}
        code = {path for path in inside if path.suffix == ".py" and path.stem != "__init__"}
        others = {path for path in inside if path.suffix != ".py" and path.parent == folder}
        found |= {folder} if code <= reached else others | (reached & set(folder.iterdir()))
    outermost = (path for path in found if found.isdisjoint(path.parents))
    return sorted(path.relative_to(project).as_posix() for path in outermost)


def _entry(name: str, data: list[str], project: Path) -> dict[str, Any]:
    stage = STAGES[name]
    record = [TASK.inputs / f"{name}.json"] * (name in RECORDED)
    inputs = [path.as_posix() for path in (*record, *stage.inputs)]
    work = cached(TASK.work / name) if stage.uses_store else {}
    outputs = {"outs": {**stage.outs, **work}, "metrics": stage.metrics, "plots": stage.plots}
    entry = {
        "matrix": {"task": "${run}"},
        "cmd": f"python {SCRIPT} {name} ${{item.task}}",
        "params": [
            f"tasks.${{item.task}}.{section}" for section in stage.params if _is_required(section)
        ],
        "deps": [*inputs, *data, SCRIPT, *code_dependencies(name, project)],
        **{
            kind: [{p.as_posix(): _inline(o)} if o else p.as_posix() for p, o in paths.items()]
            for kind, paths in outputs.items()
        },
    }
    return {key: value for key, value in entry.items() if value}


def _is_required(section: str) -> bool:
    """DVC refuses a param that is absent. It sees the others through the stage's record."""
    return Task.model_fields[section].is_required()


def _inline(options: Mapping[str, Any]) -> CommentedMap:
    (mapping := CommentedMap(options)).fa.set_flow_style()
    return mapping
