"""Set up one of the studies in studies.yaml as a project of its own, ready for `dvc repro`.

python benchmarks/study.py NAME FOLDER [DATA]
"""

import argparse
from pathlib import Path

from project import new_project
from ruamel.yaml import YAML

STUDIES = YAML().load(Path(__file__).with_name("studies.yaml"))


def new_study(name, folder, data):
    task, changes = STUDIES[name]["task"], STUDIES[name]["changes"]
    if data:
        changes = {**changes, "data.path": str(data.resolve())}
    folder.mkdir(parents=True)
    return new_project(
        folder, {"run": [task], **{f"tasks.{task}.{key}": value for key, value in changes.items()}}
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("name", choices=STUDIES)
    parser.add_argument("folder", type=Path)
    parser.add_argument("data", type=Path, nargs="?")
    new_study(**vars(parser.parse_args()))
