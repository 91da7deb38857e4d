"""A project's files, from this package's own pipeline."""

import json
import re
from collections.abc import Iterable
from importlib.metadata import version
from importlib.util import find_spec
from io import StringIO
from pathlib import Path

from ruamel.yaml import YAML

from svib.config.attacks import LIBRARIES
from svib.config.params import Params
from svib.layout import TEMPLATE
from svib.watching import always_checking, data_dependency, outside_paths

COPIED = (".dvc/config", ".dvc/.gitignore", ".gitattributes", ".gitignore", "plugins/README.md")
# It stands for the installed code in each stage's dependencies. `stages/launch.py` checks it.
VERSION = "stages/version.txt"


def default_params() -> str:
    return _read("params.yaml")


def runnable_params() -> tuple[str, list[str]]:
    """The default ones, without the attacks of a library that is not installed, and their names."""
    params = (yaml := YAML()).load(text := default_params())
    absent = []
    for task in params["run"]:
        attacks = params["tasks"][task]["attacks"]
        for name in [name for name in attacks if attacks[name].get("kind") in LIBRARIES]:
            if find_spec(LIBRARIES[attacks[name]["kind"]]) is None:
                absent.append(name)
                del attacks[name]
    if not absent:
        return text, absent
    yaml.width = 10_000
    yaml.dump(params, changed := StringIO())
    return changed.getvalue(), absent


def project_files(params: Params) -> dict[str, str]:
    """By path, all but `params.yaml`."""
    stages = sorted(file.name for file in (TEMPLATE / "stages").glob("*.*") if file.is_file())
    return {
        **{name: _read(name) for name in (*COPIED, *(f"stages/{name}" for name in stages))},
        VERSION: version("svib") + "\n",
        # DVC would not watch data in a folder that it ignores.
        ".dvcignore": _read(".dvcignore").replace("/datasets\n", ""),
        # For a project that keeps a .gitignore of its own.
        ".svib/.gitignore": "*\n!/.gitignore\n",
        "dvc.yaml": _pipeline(params),
    }


def _pipeline(params: Params) -> str:
    text = _read("dvc.yaml")
    text = re.sub(
        r"( +- )src/.*\n(?: +- src/.*\n)*", rf"\1{VERSION}\n", text[text.index("stages:") :]
    )
    outside = {name: outside_paths(params.tasks[name]) for name in params.run}
    files = [name for name, paths in outside.items() if paths.get("data", Path()).is_file()]
    for line in (f"      - stages/{stage}.py\n" for stage in ("check", "prepare")):
        text = text.replace(line, _listed(map(data_dependency, files)) + line)
    has_folder = any(path.is_dir() for paths in outside.values() for path in paths.values())
    return always_checking(text) if has_folder else text


def _listed(deps: Iterable[str]) -> str:
    return "".join(f"      - {json.dumps(d, ensure_ascii=False)}\n" for d in dict.fromkeys(deps))


def _read(name: str | Path) -> str:
    return (TEMPLATE / name).read_text("utf-8")
