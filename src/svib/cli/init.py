"""`svib init`."""

import shlex
import shutil
import subprocess
from pathlib import Path
from typing import Any

from svib.cli.inspect import Reading
from svib.core.errors import UserError
from svib.core.paths import Layout
from svib.data.config import HUB
from svib.pipeline.params import load_params, parse_params
from svib.pipeline.scaffold.template import default_params, project_files
lazy from svib.data.readers.hub import pinned_revision
lazy from svib.numerics.devices import resolve_device
lazy from svib.pipeline.scaffold.model import fitted
lazy from svib.pipeline.scaffold.settings import params_text, task_for, task_name

PARAMS = "params.yaml"


def run(folder: Path, data: str | None, model: str | None, allow_bin: bool, **options: Any) -> None:
    if shutil.which("git") is None:
        raise UserError("DVC needs git, and there is none on the PATH; install it")
    if folder.exists() and not folder.is_dir():
        raise UserError(f"{folder} is a file; name a folder for the project")
    has_params = (folder / PARAMS).exists()
    if data is None and (
        given := [k for k, v in {"model": model, **options}.items() if v is not None]
    ):
        raise UserError(f"--{given[0].replace('_', '-')} describes your data; add --data PATH")
    if data is not None and has_params:
        raise UserError(f"{folder / PARAMS} exists, and is never overwritten; name a new folder")
    if has_params:
        params, files = load_params(folder / PARAMS), {}
    else:
        text = (
            default_params()
            if data is None
            else _params_for(folder, data, model, allow_bin, options)
        )
        params, files = parse_params(text, folder), {PARAMS: text}
    files |= project_files(params, folder)
    written = _write(folder, files)
    if kept := [name for name in files if name not in written]:
        print(f"Kept as they were: {', '.join(kept)}.")
    if not (folder / ".git").exists():
        _start_repository(folder, written)
    here = folder.resolve() == Path.cwd()
    move = "" if here else f"cd {shlex.quote(str(folder))} && "
    print(f"\nWrote {len(written)} files. The settings are in {folder / PARAMS}. Next:\n")
    print(f"    {move}dvc repro")


def _params_for(
    folder: Path, data: str, model: str | None, allow_bin: bool, options: dict[str, Any]
) -> str:
    root = folder.resolve()
    if data.startswith(HUB):
        options = options | {"revision": pinned_revision(data)}
    elif data.strip():
        _check_apart(root, Path(data).expanduser().resolve())
    reading = Reading(data, options)
    print(reading.describe(), flush=True)
    config, device = reading.config, resolve_device("auto")
    section = config.model_dump(mode="json", exclude_defaults=True)
    section |= config.model_dump(include={"train", "val", "test"})
    columns = reading.corpus.columns
    if "text_pair" in columns:
        section["text"] = [columns["text"], columns["text_pair"]]
    elif config.text:
        section["text"] = config.text[0]
    found = fitted(reading.corpus, reading.splits["train"], model, device, allow_bin)
    task = task_for(section, reading.splits, len(reading.corpus.classes), found, device)
    name = task_name(str(config.path))
    # DVC clears a stage's outputs, so they must not lie among the user's files.
    while any(path.exists() for path in (root / "data" / name, Layout(name, root).reports)):
        name += "_study"
    nearest, *others = task["attacks"].items()
    attacks = " and ".join(f"{kind} on {keys['examples']}" for kind, keys in others)
    print(f"\nThe task is named {name}, and its backbone is {found.backbone['model']}.")
    print(
        *filter(None, [found.remark]),
        f"It searches for the nearest mistake on {nearest[1]['examples']} test examples for each "
        f"of up to {task['comparisons']['seeds']} seeds, and attacks with {attacks}.",
    )
    if "text_pair" in columns:
        print(f"Of each pair it changes {columns['text_pair']!r}; `side: first` changes the other.")
    if "text" in reading.config.source and "pwws" not in task["attacks"]:
        print("It leaves out pwws, which needs English texts and many passes through the model.")
    print(f"That suits a first run on this {device} device; `svib plan` gives its time and disk.")
    return params_text(name, task)


def _check_apart(project: Path, data: Path) -> None:
    for output in (project / "data", project / "reports"):
        if output.is_relative_to(data):
            raise UserError(
                f"the project would write to {output}, which is part of the data; "
                f"name a folder outside {data}"
            )


def _write(folder: Path, files: dict[str, str]) -> list[str]:
    """Those that are missing, and none if another pipeline is in the way."""
    for name, text in files.items():
        path, is_ours = folder / name, name == "dvc.yaml" or name.startswith("stages/")
        is_same = path.is_file() and path.read_bytes() == text.encode()
        if is_ours and path.exists() and not is_same:
            raise UserError(
                f"{path} is not what this svib writes, and is never overwritten; name a new "
                "folder, or run `svib upgrade` in a project of an earlier svib"
            )
    written = []
    try:
        for name, text in files.items():
            (path := folder / name).parent.mkdir(parents=True, exist_ok=True)
            if not (path.exists() or path.is_symlink()):
                with path.open("xb") as file:
                    written.append(name)
                    file.write(text.encode())
    except OSError as error:
        for name in written:  # Half a project would be in the way of the next try.
            (folder / name).unlink()
        raise UserError(f"cannot write the project ({error}); name another folder") from error
    return written


def _start_repository(folder: Path, files: list[str]) -> None:
    """Experiments need a commit to start from. It holds none of the user's files."""
    steps = ["init"], ["add", "--force", "--", *files], ["commit", "--message", "Start the study"]
    for step in steps:
        done = subprocess.run(["git", *step], cwd=folder, capture_output=True, text=True)
        if done.returncode and step[0] == "init":
            raise UserError(f"git init failed in {folder} ({done.stderr.strip()}); mend that")
    if done.returncode:
        print("git made no commit, perhaps for want of user.name. Make one before `dvc exp run`.")
