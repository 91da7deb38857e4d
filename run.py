"""Run a command in the project's locked environment, setting it up first if need be.

    python3 run.py dvc repro
    python3 run.py pytest

Needs only Python and pip. uv is installed under `.uv/`, and the environment under `.venv/`.
"""

import os
import subprocess
import sys
from pathlib import Path

UV_VERSION = "0.14.0"
ROOT = Path(__file__).resolve().parent


def main() -> int:
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    home = ROOT / ".uv" / UV_VERSION
    uv = home / "bin" / ("uv.exe" if os.name == "nt" else "uv")
    if not uv.exists():
        pip = [sys.executable, "-m", "pip", "install", "--quiet", "--upgrade"]
        if failure := subprocess.call([*pip, "--target", str(home), f"uv=={UV_VERSION}"]):
            return failure
    command = [str(uv), "run", "--project", str(ROOT), "--frozen", "--", *sys.argv[1:]]
    if os.name == "nt":
        return subprocess.call(command)
    os.execv(uv, command)  # Signals then reach the command itself.


if __name__ == "__main__":
    sys.exit(main())
