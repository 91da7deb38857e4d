import errno
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from builders import ROOT

from svib.cli.main import main
from svib.core.arrays import pack, unpack
from svib.core.errors import UserError, explained
from svib.core.formats import growing_array
from svib.pipeline.executors.config import Placement
from svib.pipeline.executors.runner import running
from svib.pipeline.executors.units import Unit
from svib.store import keys
from svib.store.entries import Store, store_folder
from svib.store.keys import Fingerprints, array_digest, key


@pytest.fixture
def store(tmp_path, monkeypatch):
    """The store of an empty project, which is the current folder."""
    (tmp_path / "project/.dvc").mkdir(parents=True)
    monkeypatch.chdir(tmp_path / "project")
    for name in ("DVC_ROOT", "SVIB_STORE"):
        monkeypatch.delenv(name, raising=False)
    return Store(store_folder(Path()))


def shout(context, words):
    for entry, word in words.items():
        if word == "stop":
            context.checkpoints({"it": entry}).save("it", {"step": 3})
            raise KeyboardInterrupt
        yield entry, word.upper().encode()


def stage(*words):
    """A stage that needs an entry for each word."""
    with running("train", "task", Placement()) as runner:
        wanted = {key("words", word): word for word in words}
        runner.run([Unit("shout", shout, runner.missing("words", wanted))])
        return [runner.store.read(entry).decode() for entry in wanted]


def stored(store):
    return sorted(file.read_bytes()[:4] for file in store.entries.rglob("*") if file.is_file())


def test_a_stage_says_what_it_computed_and_reused(store, capsys):
    assert stage("a", "b") == ["A", "B"]
    assert stage("b", "c", "a") == ["B", "C", "A"]
    assert capsys.readouterr().out.splitlines() == [
        "train@task: words: 2 computed, 0 reused",
        "train@task: words: 1 computed, 2 reused",
    ]
    origins = list(map(json.loads, (store.root / "runs.jsonl").read_bytes().splitlines()))
    assert [(origin["stage"], origin["numpy"]) for origin in origins] == [
        ("train@task", np.__version__)
    ] * 2


@pytest.mark.parametrize("seed", range(12))
def test_a_damaged_entry_is_computed_again(store, capsys, seed):
    random, word = np.random.default_rng(seed), "some longer content"
    stage(word)
    (file,) = store.files(key("words", word))
    content, place = bytearray(file.read_bytes()), random.integers(len(word))
    if seed % 3 == 0:
        del content[place:]
    elif seed % 3 == 1:
        content[place] ^= 1 << random.integers(8)
    else:
        content.append(0)
    file.write_bytes(content)
    assert stage(word) == [word.upper()]
    output = capsys.readouterr()
    assert output.out.endswith("1 computed, 0 reused\n")
    assert "damaged" in output.err


def test_a_full_disk_is_explained_and_loses_no_finished_entry(store, monkeypatch, capsys):
    write = Path.write_bytes

    def fill_up(path, content):
        if content == b"BB":
            write(path, content[:1])
            raise OSError(errno.ENOSPC, "No space left on device")
        return write(path, content)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "write_bytes", fill_up)
        with pytest.raises(UserError, match="disk is full"), explained():
            stage("aa", "bb")
    assert list(store.unfinished.iterdir()) == []
    assert stage("aa", "bb") == ["AA", "BB"]
    assert "1 computed, 1 reused" in capsys.readouterr().out


def test_bypassing_reads_nothing_and_keeps_nothing(store, monkeypatch):
    store.put(key("words", "a"), b"old")
    monkeypatch.setenv("SVIB_STORE", "off")
    assert stage("a", "b") == ["A", "B"]
    assert stored(store) == [b"old"]
    assert not any(store.root.glob("bypass/*/entries"))


def test_a_queued_experiment_uses_the_main_workspaces_store(store, tmp_path, monkeypatch):
    monkeypatch.setenv("DVC_ROOT", str(Path.cwd()))
    assert store_folder(tmp_path) == store.root
    monkeypatch.setenv("SVIB_STORE", "../shared")
    assert store_folder(tmp_path) == tmp_path / "shared"


def test_an_entry_is_claimed_by_one_process_until_it_dies(store):
    holder = """
import sys, pathlib
from svib.store.entries import Store
with Store(pathlib.Path(sys.argv[1])).claim(["k/a"], wait=False):
    print(flush=True)
    input()
"""
    command = [sys.executable, "-c", holder, store.root]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as other:
        other.stdout.readline()
        store.put("k/c", b"done")
        with store.claim(["k/a", "k/b", "k/c"], wait=False) as mine:
            assert mine == {"k/b"}
        other.kill()
        with store.claim(["k/a"], wait=True) as mine:
            assert mine == {"k/a"}


def test_pruning_removes_only_what_the_last_run_did_not_need(store, capsys):
    stage("a", "b")
    stage("b", "c")
    (store.entries / "notes.txt").write_bytes(b"mine")
    main(["prune", "--dry-run"])
    assert "would remove 1 entries" in capsys.readouterr().out
    assert stored(store) == [b"A", b"B", b"C", b"mine"]
    main(["prune"])
    assert stored(store) == [b"B", b"C", b"mine"]


def test_pruning_keeps_a_stopped_runs_work_and_checkpoint(store):
    stage("a")
    with pytest.raises(KeyboardInterrupt):
        stage("b", "stop")
    before = stored(store)
    assert len(before) == 3
    main(["prune"])
    assert stored(store) == before


def test_pruning_keeps_what_checked_out_outputs_were_made_from(store):
    stage("a")
    index = Path("data/task/work/train/index.json")
    older = index.read_bytes()
    stage("b")
    stage("c")
    index.write_bytes(older)
    main(["prune"])
    assert stored(store) == [b"A", b"C"]


def test_pruning_keeps_another_workspaces_entries_while_it_exists(store, tmp_path, monkeypatch):
    (other := tmp_path / "other").mkdir()
    with monkeypatch.context() as patch:
        patch.setenv("SVIB_STORE", str(store.root))
        patch.chdir(other)
        stage("b")
    stage("a")
    main(["prune"])
    assert stored(store) == [b"A", b"B"]
    other.rename(tmp_path / "gone")
    main(["prune"])
    assert stored(store) == [b"A"]


def test_pruning_removes_only_old_drafts(store):
    stage("a")
    old, new = store.unfinished / ("a" * 32), store.unfinished / ("b" * 32)
    for draft in (old, new):
        draft.touch()
    os.utime(old, (0, 0))
    main(["prune"])
    assert list(store.unfinished.iterdir()) == [new]


def test_nothing_is_stored_once_a_file_in_the_key_has_changed(store):
    (code := Path("loss.py")).write_bytes(b"old")

    def edited(context, words):
        code.write_bytes(b"newer")
        return shout(context, words)

    def work():
        with running("train", "task", Placement()) as runner:
            entry = key("words", runner.fingerprints.file(code))
            runner.run([Unit("shout", edited, runner.missing("words", {entry: "a"}))])

    with pytest.raises(UserError, match=r"loss\.py changed during the run"):
        work()
    assert stored(store) == []


def test_code_that_was_edited_after_the_process_began_gets_no_key(monkeypatch):
    Fingerprints().code("svib.training.loop")
    monkeypatch.setattr(keys, "BEGAN", (ROOT / "src/svib/objectives/loss.py").stat().st_mtime_ns)
    with pytest.raises(UserError, match=r"\.py changed during the run"):
        Fingerprints().code("svib.training.loop")


@pytest.mark.parametrize(
    ("variable", "value"), [("SVIB_STORE", f"{__file__}/store"), ("SVIB_CHECKPOINT_SECONDS", "1m")]
)
def test_a_bad_variable_is_named(store, monkeypatch, variable, value):
    monkeypatch.setenv(variable, value)
    with pytest.raises(UserError, match=variable):
        stage("a")


def test_a_file_that_was_written_again_may_have_been_another_meanwhile(tmp_path):
    (file := tmp_path / "file").write_bytes(b"same")
    fingerprints = Fingerprints()
    assert fingerprints.folder(tmp_path) == {"file": fingerprints.file(file)}
    fingerprints.verify()
    os.utime(file, (0, 0))
    with pytest.raises(UserError, match="file changed during the run"):
        fingerprints.verify()


def test_arrays_that_differ_in_any_way_have_different_digests():
    base = np.arange(6)
    arrays = [base, base[::-1], base.reshape(2, 3), base.view(np.float64)]
    arrays += [np.array(texts, object) for texts in (["a", "bc"], ["ab", "c"])]
    assert len(set(map(array_digest, arrays))) == len(arrays)
    assert array_digest(base[::2]) == array_digest(np.array([0, 2, 4]))


@pytest.mark.parametrize("seed", range(5))
def test_packed_arrays_come_back(seed):
    random = np.random.default_rng(seed)
    texts = random.choice(np.array([None, "", "nan", "null", "é😀\0\n", "\ud800"], object), 7)
    images = np.full(7, None)
    for row in random.choice(7, seed):
        images[row] = random.random((1, 2, 2), np.float32)
    arrays = {"t": texts, "i": images, "n": np.array(np.inf), "m": random.random((3, 4)).T}
    back = unpack(pack(arrays))
    np.testing.assert_equal(
        {k: v.tolist() for k, v in back.items()}, {k: v.tolist() for k, v in arrays.items()}
    )


@pytest.mark.parametrize("sizes", [[], [3], [9, 0, 99_992]])
def test_a_growing_array_is_what_numpy_would_save(tmp_path, sizes):
    parts = [np.random.default_rng(size).random((size, 2), np.float32) for size in sizes]
    with growing_array(tmp_path / "ours.npy") as append:
        assert [append(part) for part in parts] == np.cumsum([0, *sizes])[:-1].tolist()
    np.save(tmp_path / "theirs.npy", np.concatenate(parts) if parts else np.zeros(0, np.float32))
    assert (tmp_path / "ours.npy").read_bytes() == (tmp_path / "theirs.npy").read_bytes()
