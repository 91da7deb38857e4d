"""No edit leaves old results standing, whenever it is made."""

import importlib
import os
import sys
from itertools import dropwhile
from pathlib import Path

import pytest
from builders import ROOT
from edits import KNOBS, edited_runs, project_in, write
from project import STAGE, commit, run

import svib
from svib.attacks import ATTACKS
from svib.core.errors import UserError
from svib.core.plugins import Plugin
from svib.pipeline.params import parse_params, read_params
from svib.pipeline.stages import RECORDED
from svib.pipeline.watch import Watch
from svib.store import files
from svib.store.keys import Fingerprints

pytestmark = pytest.mark.usefixtures("warm")

STATE = {knob: 0 for knobs in KNOBS.values() for knob in knobs}


def test_random_edits_end_in_the_reports_of_a_run_from_nothing(tmp_path):
    rounds = list(edited_runs(tmp_path, rounds=3, seed=0))
    assert [different for _, different in rounds] == [[]] * 3, rounds


def test_an_edit_between_a_stages_end_and_dvcs_hashing_is_caught(tmp_path):
    project = project_in(tmp_path / "project", STATE)
    commit(project)
    assert "so `check` now runs every time" in run(project, "dvc", "exp", "run", "train@t")
    write(project, STATE | {"epochs": 1}, "epochs")
    # As DVC does a moment after the stage: the new params go beside the old heads.
    run(project, "dvc", "commit", "--force", "train@t")
    assert STAGE.findall(run(project, "dvc", "repro", "train@t")) == ["check@t", "train@t"]
    assert svib.core.formats.read_records(project / "data/t/training.parquet")["epoch"].max() == 13


@pytest.fixture
def imports(monkeypatch):
    """Undoes what importing a plugin does to this process."""
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    before = set(sys.modules)

    def forget():
        for name in sys.modules.keys() - before:
            if "pytest-of" in repr(sys.modules[name]):
                del sys.modules[name]
        svib.core.plugins._imported.cache_clear()
        importlib.invalidate_caches()

    yield forget
    forget()


@pytest.fixture
def project(tmp_path, monkeypatch, imports):
    monkeypatch.chdir(project_in(tmp_path / "project", STATE, clone=True))
    for name in ("DVC_ROOT", "SVIB_STORE"):
        monkeypatch.delenv(name, raising=False)
    # Its files were written after this process imported svib.
    monkeypatch.setattr("svib.pipeline.watch.BEGAN", 2**63)
    return Path.cwd()


def watch():
    return Watch("t", parse_params(text := read_params(), Path()).tasks["t"], text)


READERS = {
    **{knob: {stage} for knobs in KNOBS.values() for knob, stage in knobs.items()},
    # The attack stage trains the fresh seeds.
    **{knob: {"train", "attack"} for knob in ("epochs", "helper", "library")},
    **{knob: {"attack", "compare"} for knob in ("order", "rule")},
}


@pytest.mark.parametrize("knob", READERS)
def test_an_edit_stops_the_stages_that_read_it_and_changes_their_records(project, knob):
    watch().begin("check")
    running = {stage: watch() for stage in RECORDED}
    for stage, each in running.items():
        each.begin(stage)
    write(project, STATE | {knob: 1}, knob)
    stopped = set()
    for stage, each in running.items():
        try:
            each.end(stage)
        except UserError:
            stopped.add(stage)
    svib.core.plugins._imported.cache_clear()
    assert {stage for stage in RECORDED if not watch().is_recorded(stage)} == READERS[knob]
    later = list(dropwhile(lambda stage: stage not in READERS[knob], RECORDED))
    assert stopped == (set(later) if knob in KNOBS["params"] else READERS[knob])


def test_no_report_is_drawn_for_params_that_its_results_are_not_from(project):
    watch().begin("check")
    write(project, STATE | {"epochs": 1}, "epochs")
    with pytest.raises(UserError, match="changed during the run, or since train ran"):
        watch().begin("report")
    for stage in ("train", "attack", "report"):
        watch().begin(stage)


@pytest.mark.parametrize(
    "file", ["elsewhere/x.npy", "plugins/factors.py", "src/svib/core/formats.py"]
)
def test_an_edit_that_is_undone_stops_the_stage_too(project, file):
    stage = "prepare" if file.endswith(".npy") else "train"
    (running := watch()).begin(stage)
    content = Path(file).read_bytes()
    os.utime(file, (0, 0))
    Path(file).write_bytes(content)
    with pytest.raises(UserError, match="changed during the run; run it again"):
        running.end(stage)


def test_a_colleague_without_the_data_keeps_the_pulled_splits(project):
    watch().begin("check")
    (project / "elsewhere").rename(project / "gone")
    assert watch().is_recorded("prepare")


def test_a_folders_digest_follows_its_content_through_any_link(tmp_path, monkeypatch):
    def digest(root):
        return files.content_digest(root, files.stamp(root), tmp_path / "memory")

    monkeypatch.setattr(files, "SETTLED_NS", -1)
    root, far = tmp_path / "data", tmp_path / "far"
    (deep := root / "a/b/c/d").mkdir(parents=True)
    (far / "inner").mkdir(parents=True)
    (file := far / "inner/0.png").write_bytes(b"one")
    seen = [digest(root)]
    (deep / "link").symlink_to(far)
    (far / "loop").symlink_to(root)
    seen.append(digest(root))
    times = file.stat().st_atime_ns, file.stat().st_mtime_ns
    while file.stat().st_ctime_ns == files.stamp(root).newest == times[1]:
        file.write_bytes(b"two")
        os.utime(file, ns=times)  # As `cp --preserve` does.
    seen.append(digest(root))
    file.rename(file.with_name("1.png"))
    seen.append(digest(root))
    assert len(set(seen)) == 4

    (root / ".DS_Store").touch()
    os.utime(file.with_name("1.png"), (0, 0))
    assert digest(root) == seen[-1]
    monkeypatch.setattr(files, "digest", None)  # It is not read again.
    assert digest(root) == seen[-1]
    monkeypatch.setattr(files, "MOST_BYTES_READ", 2)
    large = digest(root)
    file.write_bytes(b"new")
    assert digest(root) != large


ON_PATH = "import sys, pathlib\nsys.path.append(str(pathlib.Path(__file__).parents[1] / 'lab'))\n"
REACHES = {
    "package": ("from pkg import W", {"plugins/pkg/__init__.py": "from far import W"}),
    "relative": (
        "import pkg.a",
        {"plugins/pkg/a.py": "from . import b", "plugins/pkg/b.py": "import far"},
    ),
    "in a function": ("def loss(step):\n    import far", {}),
    "computed name": ("import importlib\ndef f():\n    importlib.import_module('f' + 'ar')", {}),
    "exec": ("def f():\n    exec(open('plugins/far.py').read())", {}),
    "outside": (ON_PATH + "def f():\n    import near", {"lab/near.py": "import far"}),
    "outside package": (ON_PATH + "from near import *", {"lab/near/__init__.py": "import far"}),
    "outside, computed": (ON_PATH + "__import__('ne' + 'ar')", {"lab/near.py": "import far"}),
    "outside, by path": (
        "import runpy\ndef f():\n    runpy.run_path('lab/near.py')",
        {"lab/near.py": "import far"},
    ),
    "linked": ("import linked.near", {"lab/near.py": "import far"}),
}


@pytest.mark.parametrize("way", REACHES)
def test_a_plugins_key_follows_all_code_that_it_reaches(tmp_path, monkeypatch, imports, way):
    def key(**changes):
        imports()
        return Fingerprints().plugin(plugin_of(tmp_path, "", **code | changes))

    monkeypatch.chdir(tmp_path)
    code = {"plugins/mine.py": REACHES[way][0], "plugins/far.py": "W = 1\n", **REACHES[way][1]}
    if way == "linked":
        (tmp_path / "plugins").mkdir()
        (tmp_path / "plugins/linked").symlink_to(tmp_path / "lab")
    keys = [key(**{name: text + "\nW = 2"}) for name, text in code.items()]
    assert len({key(), *keys}) == len(code) + 1
    assert key(**{name: text.replace("\n", "\r\n") for name, text in code.items()}) == key()
    if way in ("package", "outside"):
        assert key() == key(**{"plugins/other.py": "", "plugins/README.md": "", "lab/x.py": ""})


def test_a_plugin_reaches_our_code_but_no_library(tmp_path, imports):
    code = "import importlib, json, svib, torch.distributed.nn"
    plugin, prints = (
        plugin_of(tmp_path, code + "\ndef loss():\n    svib.barber_agakov()"),
        Fingerprints(),
    )
    assert list(prints.reached(plugin)) == ["mine"]
    assert {file.name for file in prints.code(plugin).files} == {"mine.py", "bound.py"}


def test_the_default_study_needs_no_look_at_each_run(monkeypatch):
    monkeypatch.chdir(ROOT)
    tasks = parse_params(text := read_params(), ROOT).tasks
    unseen = [path for name in tasks for path in Watch(name, tasks[name], text).unseen()]
    assert unseen == [Path("datasets/imagenet"), Path("datasets/pacs")]


def plugin_of(folder, code, **others):
    for name, text in {"plugins/mine.py": code, **others}.items():
        (path := folder / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        os.utime(path, (0, 0))
    return Plugin(folder / "plugins/mine.py", "loss")


def test_a_file_that_a_plugin_names_counts_unless_it_may_be_its_log(tmp_path, monkeypatch, imports):
    monkeypatch.chdir(tmp_path)
    for code, counts in {
        "open('k.txt').read()": True,
        "open('k.txt', 'a').write('')": False,
    }.items():
        plugin = plugin_of(tmp_path, f"def loss():\n    {code}", **{"k.txt": "1"})
        assert (tmp_path / "k.txt" in Fingerprints().reached(plugin).values()) == counts


def test_code_that_only_a_call_can_find_is_refused(tmp_path, imports):
    code = "def loss():\n    " + (ON_PATH + "import near").replace("\n", "\n    ")
    plugin, fingerprints = plugin_of(tmp_path, code, **{"lab/near.py": ""}), Fingerprints()
    fingerprints.plugin(plugin)
    fingerprints.verify()
    plugin()
    with pytest.raises(UserError, match=r"finds .*near\.py only once it is called"):
        fingerprints.verify()


def test_a_plugins_constant_is_not_taken_for_a_whole_attack(tmp_path, imports):
    plugin = plugin_of(tmp_path, "ATTACK = 'pgd'\ndef attack():\n    return ATTACK")
    assert ATTACKS.find("mine", {"mine": plugin})() == "pgd"
