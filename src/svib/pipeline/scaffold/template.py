"""A project's files, from this package's own pipeline."""

from importlib.metadata import version
from pathlib import Path

from svib.core.paths import TEMPLATE
from svib.pipeline.dvc_yaml import SCRIPT, VERSION_FILE, pipeline_text
from svib.pipeline.params import Params

COPIED = (".dvc/config", ".dvc/.gitignore", ".gitattributes", ".gitignore", "plugins/README.md")


STAGE_FILES = (SCRIPT, "stages/training.vl.json")


def default_params() -> str:
    return _read("params.yaml")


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
