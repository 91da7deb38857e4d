import gc
import os
import re
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pytest
import torch
from builders import DEFAULTS, Pixels, trained_heads

from svib.data import locations as places
from svib.data.examples import Examples
from svib.data.prepare import prepare
from svib.models.backbones.base import raw_inputs
from svib.models.backbones.config import FinetuneConfig
from svib.models.backbones.loading import open_pretrained
from svib.models.classifier import Classifiers
from svib.models.stored import linear_head
from svib.numerics.devices import open_device
from svib.training.finetuning.loop import finetune

SLOW_FIXTURES = {"warm", "tuned_bert", "inception", "reviews", "digits"}


def pytest_configure():
    # Two workers of one thread each beat one of two, since most tests wait on Python.
    os.environ["OMP_NUM_THREADS"] = "1"
    torch.set_num_threads(1)
    open_device("cpu")


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help="leave out the slow tests")


def pytest_ignore_collect(collection_path, config):
    """Some slow files take seconds only to import."""
    if config.getoption("quick") and collection_path.match("test_*.py"):
        is_slow = re.search(rb"(?m)^pytestmark = .*(slow|warm)", collection_path.read_bytes())
        return True if is_slow else None


def pytest_collection_modifyitems(config, items):
    if config.getoption("quick"):
        quick = (item for item in items if SLOW_FIXTURES.isdisjoint(item.fixturenames))
        items[:] = [item for item in quick if not item.get_closest_marker("slow")]
    # The files that run DVC are long, and one of them at the end would leave a worker idle.
    items.sort(key=lambda item: "warm" not in item.fixturenames)


def pytest_collectstart():
    gc.disable()


def pytest_collection_finish():
    # Each full collection would visit the libraries' millions of objects.
    gc.freeze()
    gc.enable()


@pytest.fixture(scope="session")
def warm_folder():
    """It holds the commands of warm.py. Its path is short, as a socket's must be."""
    with tempfile.TemporaryDirectory() as folder:
        script, address = str(Path(__file__).with_name("warm.py")), f"{folder}/socket"
        cold, client = shlex.quote(sys.executable), shlex.join(["-S", script, address])
        scripts = shlex.quote(str(Path(sys.executable).parent))
        for name, shim in {
            "python": f'case $1 in stages/*) exec {cold} {client} "$@";; esac; exec {cold} "$@"',
            "svib": f'exec {cold} {client} {scripts}/svib "$@"',
            # The queue leaves a worker behind.
            "dvc": f'[ "$3" = --run-all ] && exec {scripts}/dvc "$@"\n'
            f'exec {cold} {client} {scripts}/dvc "$@"',
        }.items():
            Path(folder, name).write_text(f"#!/bin/sh\n{shim}\n")
            Path(folder, name).chmod(0o755)
        command = [sys.executable, "-u", script, "serve", address]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as server:
            server.stdout.readline()
            yield folder
            server.kill()


@pytest.fixture(scope="module")
def warm(warm_folder):
    """The module's stages start at once. Those of the Slurm check start as a user's do."""
    import project

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(project, "PATH", f"{warm_folder}{os.pathsep}{project.PATH}")
        yield


@pytest.fixture
def own_cache(tmp_path_factory, monkeypatch):
    """Archives and a data set's images are unpacked here, and not into the user's cache."""
    folder = tmp_path_factory.mktemp("cache")
    monkeypatch.setattr(places, "user_cache_path", lambda name: folder)
    return folder


def default_splits(task, **sizes):
    return prepare(DEFAULTS[task].data.model_copy(update=sizes), "data")[0].splits


@pytest.fixture(scope="session")
def digits():
    return default_splits("digits", train=3500, test=1000)


@pytest.fixture(scope="session")
def reviews():
    return default_splits("reviews")


@pytest.fixture(scope="session")
def inception():
    return open_pretrained("image", DEFAULTS["digits"].backbone).freeze()


@pytest.fixture(scope="session")
def inception_heads(inception, digits):
    return trained_heads(inception, digits["train"][:300], 10)


@pytest.fixture(scope="session")
def pixel_heads(digits):
    return trained_heads(Pixels(784), digits["train"][:500], 10)


@pytest.fixture(scope="session")
def pixel_classifiers(pixel_heads):
    return Classifiers(Pixels(784), pixel_heads)


@pytest.fixture(scope="session")
def linear():
    """A two-class linear classifier on grey images, and examples that it puts in class 0."""
    random = np.random.default_rng(0)
    images = random.integers(90, 166, (12, 1, 8, 8), dtype=np.uint8)
    examples = Examples(np.arange(12), np.zeros(12, int), images)
    weight = torch.tensor(random.normal(size=(64, 2)), dtype=torch.float32)
    normal = weight[:, 0] - weight[:, 1]
    gap = raw_inputs(examples).flatten(1) @ normal
    bias = torch.tensor([0.5 - gap.min(), 0.0])
    heads = {"linear": {"classifier_weight": weight, "classifier_bias": bias}}
    return heads, examples, ((gap + bias[0]) / normal.norm()).numpy()


@pytest.fixture(scope="session")
def tuned_bert(reviews):
    """BERT-tiny after a short fine-tuning, and four heads that include its own."""
    config = DEFAULTS["reviews"].backbone.model_copy(update={"max_tokens": 96})
    backbone = open_pretrained("text", config)
    own = finetune(backbone, reviews["train"][:2400], 2, FinetuneConfig(lr=1e-3))
    heads = trained_heads(backbone.freeze(), reviews["train"][:600], 2, epochs=8)
    return backbone, {"pretrained": linear_head(own), **heads}


@pytest.fixture(scope="session")
def text_classifiers(tuned_bert):
    return Classifiers(*tuned_bert)
