"""What a stage reads that DVC sees too late or not at all.

DVC hashes a stage's params and dependencies after it ran, ignores the order of keys, and knows
nothing of the user's data, models and imports. So `check` writes all that down for each stage, in
a record that the stage depends on, and a stage fails if its inputs move under it.
"""

import json
from itertools import takewhile
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from svib.core import BEGAN
from svib.core.errors import UserError
from svib.core.paths import Layout
from svib.core.plugins import FOLDER, Plugin
from svib.pipeline.dvc_yaml import PIPELINE, code_dependencies, data_dependency, edited
from svib.pipeline.params import Task, as_yaml, outside_paths
from svib.pipeline.stages import RECORDED, STAGES
from svib.store.code import SOURCE
from svib.store.entries import store_folder
from svib.store.files import Stamp, changed, content_digest, replace_text, stamp, written_since
from svib.store.keys import Fingerprints, key

PARAMS = Path("params.yaml")


class Watch:
    """One process's view of a task's inputs. `text` is the `params.yaml` that `task` is from."""

    def __init__(self, name: str, task: Task, text: str) -> None:
        self.fingerprints = Fingerprints()
        self._name, self._task, self._params = name, task, as_yaml(text)
        self._stages = YAML(typ="safe").load(PIPELINE)["stages"]
        self._paths = outside_paths(task)
        self._stamps: dict[Path, Stamp] = {}
        self._digests: dict[Path, str] = {}
        heads, attacks = task.grid.heads(), task.attacks.items()
        self._plugins: dict[str, dict[str, Plugin]] = {
            "objectives": {h.objective: h.definition.plugin for h in heads if h.definition.plugin},
            "attacks": {name: attack.plugin for name, attack in attacks if attack.plugin},
        }

    def begin(self, stage: str) -> None:
        """Before a stage's work."""
        self._check_earlier(stage, self._params)
        listed, code = self._stages[stage]["deps"], code_dependencies(stage, Path.cwd())
        if any({Path(new), *Path(new).parents}.isdisjoint(map(Path, listed)) for new in code):
            listed = [path for path in listed if not path.startswith("src/")] + code
            _edit_stage(stage, f"{stage} now uses other files", deps=listed)
        for dependency in listed:
            path = Path(dependency.replace("${item.task}", self._name))
            if path.parts[0] in ("src", "stages") and written_since(path, BEGAN):
                raise changed(path)
            if path not in (PARAMS, Path(FOLDER), self._file(stage)):
                self._stamps[path] = stamp(path)
        # Also where `check` has just written it: the run may have gone on after an edit.
        for each in RECORDED if stage == "check" else RECORDED.keys() & {stage}:
            self._write(each, self._record(each))

    def end(self, stage: str) -> None:
        """Stop unless what the stage has read is still as it was."""
        self.fingerprints.verify()
        for path, before in self._stamps.items():
            after = stamp(path)
            is_outside = path in self._paths.values()
            if after.written != before.written or (is_outside and after != before):
                raise changed(path)
        try:
            params = as_yaml(PARAMS.read_text("utf-8"))
            if _read_by(stage, self._name, params) != _read_by(stage, self._name, self._params):
                raise changed(PARAMS)
            self._check_earlier(stage, params)
        except OSError, UnicodeError, YAMLError, KeyError, TypeError:
            raise changed(PARAMS) from None

    def _check_earlier(self, stage: str, params: dict[str, Any]) -> None:
        """Or the run would end well, and an experiment show new params beside old results."""
        for earlier in takewhile(stage.__ne__, RECORDED) if stage != "check" else ():
            used = json.loads(self._recorded(earlier) or "{}").get("params")
            if used is not None and json.dumps(used) != _read_by(earlier, self._name, params):
                self._file("check").unlink(missing_ok=True)  # So that DVC is sure to run it.
                raise UserError(
                    f"{PARAMS} changed during the run, or since {earlier} ran; run `dvc repro`"
                )

    def is_recorded(self, stage: str) -> bool:
        """Whether the stage's record says what it would read now."""
        return self._recorded(stage) == self._record(stage)

    def finish_check(self) -> None:
        """Note that the params were found valid, and see that DVC goes on asking."""
        self._write("check", self._record("check"))
        if not self._stages["check"].get("always_changed") and (unseen := self.unseen()):
            reason = f"DVC cannot watch {unseen[0]}, so `check` now runs every time"
            _edit_stage("check", reason, always_changed=True)

    def unseen(self) -> list[Path]:
        """The inputs that could change without DVC running `check`."""
        paths = dict(self._paths)
        if data_dependency(self._name) in self._stages["check"]["deps"]:
            paths = {kind: path for kind, path in paths.items() if not path.is_file()}
        plugins = [plugin for named in self._plugins.values() for plugin in named.values()]
        reached = [path for p in plugins for path in self.fingerprints.reached(p).values()]
        # A plugin may use any file in `src/`. An installed svib is known by its version.
        if Path.cwd() / "src" == SOURCE:
            reached += [path for p in plugins for path in self.fingerprints.code(p).files]
        seen = Path.cwd() / FOLDER
        return [*paths.values(), *(p for p in reached if not p.resolve().is_relative_to(seen))]

    def _record(self, stage: str) -> str:
        if stage == "check":
            parts = _read_by(stage, self._name, self._params), *map(self._record, RECORDED)
            return json.dumps(key("checked", *parts)) + "\n"
        found = {kind: self._outside(kind) for kind in RECORDED[stage].outside}
        params = json.loads(_read_by(stage, self._name, self._params))
        return json.dumps({"params": params, **found}, indent=1) + "\n"

    def _outside(self, kind: str) -> Any:
        if kind in self._plugins:
            # All are imported in one order, so that every stage finds the same files.
            for named in self._plugins.values() if self._plugins[kind] else ():
                for plugin in named.values():
                    plugin.load()
            return {n: self.fingerprints.plugin(f) for n, f in self._plugins[kind].items()}
        if (path := self._paths.get(kind)) is None:
            return None
        if path not in self._digests:
            try:
                self._stamps[path] = stamp(path)
                if not path.exists():  # As for a colleague who pulled the results without the data.
                    return json.loads(self._recorded("prepare") or "{}").get(kind)
                memory = store_folder(Path()) / "digests"
                self._digests[path] = content_digest(path, self._stamps[path], memory)
            except FileNotFoundError:
                raise changed(path) from None
        return self._digests[path]

    def _file(self, stage: str) -> Path:
        return Layout(self._name).inputs / f"{stage}.json"

    def _recorded(self, stage: str) -> str | None:
        return file.read_text("utf-8") if (file := self._file(stage)).exists() else None

    def _write(self, stage: str, record: str) -> None:
        if self._recorded(stage) != record:
            replace_text(self._file(stage), record)


def _edit_stage(name: str, reason: str, **keys: Any) -> None:
    text = edited(PIPELINE.read_text("utf-8"), lambda stages: stages[name].update(keys))
    replace_text(PIPELINE, text)
    print(f"Updated dvc.yaml: {reason}.")


def _read_by(stage: str, name: str, params: dict[str, Any]) -> str:
    """As JSON, which keeps the order of keys."""
    if stage != "check":
        sections = STAGES[stage].params
        params = {section: params["tasks"][name].get(section) for section in sections}
    return json.dumps(params, default=str)
