"""`svib upgrade`."""

from contextlib import chdir
from datetime import datetime
from pathlib import Path

from svib.core.paths import project_folder
from svib.pipeline.dvc_yaml import HEADER, PIPELINE, VERSION_FILE, pipeline_text
from svib.pipeline.params import load_params
from svib.pipeline.scaffold.template import STAGE_FILES, project_files
from svib.pipeline.stages import STAGES
from svib.store.files import replace_text

# Up to 0.5.0 each stage had a script.
OLD_SCRIPTS = [f"stages/{name}.py" for name in (*STAGES, "launch")]


def run() -> None:
    with chdir(project := project_folder()):
        params, old = load_params(), PIPELINE.read_text("utf-8") if PIPELINE.exists() else HEADER
        wanted: dict[str, str | None] = {str(PIPELINE): pipeline_text(params, project, old)}
        if not (project / "src/svib").is_dir():  # A clone has these from git.
            files = project_files(params, project)
            wanted |= {name: files[name] for name in (*STAGE_FILES, VERSION_FILE)}
            wanted |= dict.fromkeys(OLD_SCRIPTS)
        backup = Path(".svib", "before-upgrade", datetime.now().strftime("%Y%m%d-%H%M%S-%f"))
        changed = [name for name, text in wanted.items() if _text(Path(name)) != text]
        for name in changed:
            if (before := _text(path := Path(name))) is not None:
                replace_text(backup / name, before)
            replace_text(path, text) if (text := wanted[name]) else path.unlink()
    if not changed:
        print("The project is up to date.")
        return
    written = [name for name in changed if wanted[name]]
    removed = " Removed the scripts that run.py replaces." * (written != changed)
    print(f"Wrote {', '.join(written)}.{removed} The earlier files are in {backup}.")
    print("Commit that, and run `dvc repro`.")


def _text(path: Path) -> str | None:
    return path.read_text("utf-8") if path.exists() else None
