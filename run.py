"""Run a command in the project's locked environment, setting it up first if need be.

    python3 run.py dvc repro
    python3 run.py pytest
    python3 run.py --all svib bench

Needs only Python and pip. uv is installed under `.uv/`, and the environment under `.venv/`.
`--all` adds TextAttack, Foolbox and the development tools, which then stay. That needs a C++
compiler, and pytest, ruff, mypy and lint-imports imply it.
"""

import os
import subprocess
import sys
from pathlib import Path

UV_VERSION = "0.14.0"
TOOLS = ("pytest", "ruff", "mypy", "lint-imports")
ROOT = Path(__file__).resolve().parent


def main() -> int:
    everything = sys.argv[1:2] == ["--all"]
    if not (wanted := sys.argv[1 + everything :]):
        sys.exit(__doc__)
    groups = ["--group", "dev"] if everything or wanted[0] in TOOLS else []
    home = ROOT / ".uv" / UV_VERSION
    uv = home / "bin" / ("uv.exe" if os.name == "nt" else "uv")
    if not uv.exists():
        pip = [sys.executable, "-m", "pip", "install", "--quiet", "--upgrade"]
        if failure := subprocess.call([*pip, "--target", str(home), f"uv=={UV_VERSION}"]):
            return failure
    command = [str(uv), "run", "--project", str(ROOT), "--frozen", *groups, "--", *wanted]
    if os.name == "nt":
        return subprocess.call(command)
    os.execv(uv, command)  # Signals then reach the command itself.


if __name__ == "__main__":
    sys.exit(main())
