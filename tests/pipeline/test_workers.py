"""Real worker processes. The GPUs are only names here, since no unit opens one."""

import os
import pickle
import shutil
import signal
import threading
from functools import partial

import pytest

from svib.core.errors import UserError
from svib.pipeline.executors import clusters, workers
from svib.pipeline.executors.config import Placement
from svib.pipeline.executors.runner import open_executor
from svib.pipeline.executors.units import Unit, WorkContext
from svib.store.code import SOURCE
from svib.store.entries import Store
from svib.store.keys import Fingerprints

pytestmark = pytest.mark.slow
KEYS = [f"test/{number}" for number in range(4)]


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.setattr(clusters, "visible_gpus", lambda: ["GPU-a", "GPU-b"])
    context = WorkContext("train@task", Store(tmp_path), "cpu", Fingerprints())

    def run(compute, keys=KEYS):
        units = [Unit("test", compute, {key: None}) for key in keys]
        open_executor(Placement(executor="gpus")).run(context, units)
        return [context.store.read(key).decode() for key in keys]

    return run


def test_each_worker_sees_its_own_gpu_and_the_stages_code(run, tmp_path):
    def compute(context, items):
        first = os.environ["PYTHONPATH"].split(os.pathsep)[0]
        return ((key, f"{os.environ['CUDA_VISIBLE_DEVICES']} {first}".encode()) for key in items)

    assert run(compute) == [f"GPU-a {SOURCE}", f"GPU-b {SOURCE}"] * 2
    assert list((tmp_path / "jobs").iterdir()) == []


def test_what_a_killed_worker_left_is_submitted_again(run, tmp_path):
    def compute(context, items):
        for key in items:
            if key == KEYS[2] and not (tmp_path / "killed").exists():
                (tmp_path / "killed").touch()
                os.kill(os.getpid(), signal.SIGKILL)
            yield key, str(os.getpid()).encode()

    first, second, third, fourth = run(compute)
    assert second == fourth
    assert len({first, second, third}) == 3


def test_jobs_that_always_die_end_in_a_message(run, monkeypatch):
    monkeypatch.setattr(workers, "PATIENCE", 2)
    with pytest.raises(UserError, match=r"lost 2 times.*logs in"):
        run(lambda context, items: os.kill(os.getpid(), signal.SIGKILL), KEYS[:1])


@pytest.mark.parametrize(("error", "raised"), [(UserError, UserError), (KeyError, RuntimeError)])
def test_a_workers_error_reaches_the_stage(run, error, raised):
    def compute(error, context, items):
        raise error("lower the rate")

    with pytest.raises(raised, match="lower the rate"):
        run(partial(compute, error), KEYS[:1])


def test_a_pre_empted_job_can_be_requeued_whatever_it_has_loaded(tmp_path):
    share = workers.JobShare(WorkContext("train@task", Store(tmp_path), "cpu", Fingerprints()), [])
    assert share.context.once(threading.Lock) is share.context.once(threading.Lock)
    again = pickle.loads(pickle.dumps(share.checkpoint().function))
    assert again.context.store == share.context.store


@pytest.mark.parametrize(("executor", "lack"), [("gpus", "CUDA device"), ("slurm", "sbatch")])
def test_an_executor_that_this_machine_lacks_is_refused(monkeypatch, executor, lack):
    monkeypatch.setattr(clusters, "visible_gpus", list)
    monkeypatch.setattr(shutil, "which", lambda name: None)
    with pytest.raises(UserError, match=f"executor: .*no {lack}; use process"):
        open_executor(Placement(executor=executor))


@pytest.mark.parametrize(("named", "expected"), [("3,5,x", ["3", "5"]), ("", ["0", "1"])])
def test_only_the_gpus_that_the_user_allows_get_workers(monkeypatch, named, expected):
    monkeypatch.setattr("torch.cuda.device_count", lambda: 2)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", named)
    assert clusters.visible_gpus() == expected
