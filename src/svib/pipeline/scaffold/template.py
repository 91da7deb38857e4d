"""A project's files, from this package's own pipeline."""

from importlib.metadata import version
from importlib.util import find_spec
from io import StringIO
from pathlib import Path

from ruamel.yaml import YAML

from svib.core.paths import TEMPLATE
from svib.pipeline.dvc_yaml import SCRIPT, VERSION_FILE, pipeline_text
from svib.pipeline.params import Params, parse_params

COPIED = (".dvc/config", ".dvc/.gitignore", ".gitattributes", ".gitignore", "plugins/README.md")


STAGE_FILES = (SCRIPT, "stages/training.vl.json")


def default_params() -> str:
    return _read("params.yaml")


def runnable_params() -> tuple[str, list[str]]:
    """The default ones, without the attacks of a library that is not installed, and their names."""
    params = (yaml := YAML()).load(text := default_params())
    absent, tasks = [], parse_params(text, TEMPLATE).tasks
    for task in params["run"]:
        attacks = params["tasks"][task]["attacks"]
        for name, attack in tasks[task].attacks.items():
            if attack.library and find_spec(attack.library) is None:
                absent.append(name)
                del attacks[name]
    if not absent:
        return text, absent
    yaml.width = 10_000
    yaml.dump(params, changed := StringIO())
    return changed.getvalue(), absent


def project_files(params: Params, project: Path) -> dict[str, str]:
    """By path, all but `params.yaml`."""
    return {
        **{name: _read(name) for name in (*COPIED, *STAGE_FILES)},
        VERSION_FILE: version("svib") + "\n",
        # DVC would not watch data in a folder that it ignores.
        ".dvcignore": _read(".dvcignore").replace("/datasets\n", ""),
        # For a project that keeps a .gitignore of its own.
        ".svib/.gitignore": "*\n!/.gitignore\n",
        "dvc.yaml": pipeline_text(params, project),
    }


def _read(name: str | Path) -> str:
    return (TEMPLATE / name).read_text("utf-8")
