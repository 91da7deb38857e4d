"""Finding the project that a command is run in."""

from pathlib import Path

from svib.errors import UserError


def project_folder() -> Path:
    here = Path.cwd()
    for folder in (here, *here.parents):
        if (folder / ".dvc").is_dir():
            return folder
    raise UserError(f"{here} is not inside a DVC project; change to the project's folder")
