"""What an edit or an extension of the package recomputes, on a task of images and one of texts."""

import inspect
import json
import pickle
import re
import shutil
import subprocess
import sys
import traceback
from contextlib import contextmanager
from itertools import product
from pathlib import Path

import matplotlib.colors
import matplotlib.image
import numpy as np
import pandas as pd
import pytest
import timm
import torch
from builders import DEFAULTS, ROOT, blobs
from project import computed, counts, edit_params, new_project, run
from timm.models import save_for_hf

import svib
from svib.attacks import ATTACKS
from svib.core.plugins import plugins_of
from svib.objectives import OBJECTIVES
from svib.objectives.looks import looks
from svib.pipeline.executors import units
from svib.pipeline.launch import launch
from svib.report.curves import curves_figure
from svib.report.results import Results
from svib.store.code import INERT, SOURCE

pytestmark = pytest.mark.usefixtures("warm")
SIZE = {"examples": 4, "heads": "all"}
ALIKE = {
    "head": {"hidden": 16, "latent": 8},
    "train": {"epochs": 20, "batch_size": 20, "lr": 0.01},
    "grid": {"seeds": [0], "vib": {"beta": [0.01]}},
    "select": {"rule": "accuracy"},
}
IMAGE_ATTACKS = {
    "fgs": {"epsilon": 0.02, **SIZE},
    "pgd": {"epsilon": 0.02, "steps": 2, **SIZE},
    "cw": {"target": 1, "searches": 1, "steps": 2, **SIZE},
}
STORED = ("finetune", "extract", "train", "attack")


@contextmanager
def calls():
    """The functions of ours that run, apart from the validation of params."""
    called, monitoring = set(), sys.monitoring

    def note(code, offset):
        if code.co_filename.startswith(str(SOURCE)) and code.co_flags & inspect.CO_OPTIMIZED:
            callers = (
                frame.f_code.co_filename for frame, _ in traceback.walk_stack(sys._getframe())
            )
            if not any("pydantic" in file or "importlib" in file for file in callers):
                called.add(code)
        return monitoring.DISABLE

    monitoring.use_tool_id(4, "keys")
    monitoring.register_callback(4, monitoring.events.PY_START, note)
    monitoring.set_events(4, monitoring.events.PY_START)
    monitoring.restart_events()
    try:
        yield called
    finally:
        monitoring.free_tool_id(4)


def beyond(code, called):
    """Those of `called` that `code` does not hold, and that are no bookkeeping."""
    missed = set()
    for function in called:
        path, owner = Path(function.co_filename), function.co_qualname.partition(".")[0]
        held = [node for file, node in code.reached if file == path]
        # A section's class is held without its body.
        spans = [node for node in held if getattr(node, "body", True) or node.name != owner]
        is_held = any(n.lineno - 2 <= function.co_firstlineno <= n.end_lineno for n in spans)
        module = ".".join(path.relative_to(SOURCE).with_suffix("").parts)
        # An objective's weights are in the key as numbers.
        if not (is_held or INERT.fullmatch(module) or module in OBJECTIVES.modules.values()):
            missed.add(function.co_qualname)
    return missed


@pytest.fixture(scope="module")
def finished(tmp_path_factory, reviews):
    """Its stages ran in this process. With each unit's label, and what ran beyond its key."""
    folder = tmp_path_factory.mktemp("keys")
    torch.manual_seed(0)
    model = timm.create_model("test_resnet", zero_init_last=False)
    model.pretrained_cfg["input_size"] = (3, 32, 32)
    save_for_hf(model, folder / "model", safe_serialization=True)
    images = np.random.default_rng(0).integers(0, 150, (60, 3, 8, 8), np.uint8)
    images[1::2, :, :4] += 100
    np.savez(folder / "images.npz", x=images, y=np.arange(60) % 2)
    rows = reviews["train"][:60]
    pd.DataFrame({"text": [t[:60] for t in rows.values], "label": rows.labels}).to_csv(
        folder / "t.csv"
    )
    bert = DEFAULTS["reviews"].backbone.model_dump(include={"model", "revision"})
    tasks = {
        "images": {"backbone": {"model": str(folder / "model")}, "attacks": IMAGE_ATTACKS},
        "texts": {"backbone": bert | {"finetune": {}}, "attacks": {"deepwordbug": SIZE}},
    }
    for name, file in (("images", "images.npz"), ("texts", "t.csv")):
        tasks[name] |= ALIKE | {"data": {"source": name, "path": str(folder / file)}}
    project = new_project(folder / "project", {"run": list(tasks), "tasks": tasks})
    compute, missed = units._compute, []

    def traced(context, unit, keys):
        with calls() as called:
            compute(context, unit, keys)
        codes = context.fingerprints._code.values()
        missed.append((unit.label, len(called), min((beyond(c, called) for c in codes), key=len)))

    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(project)
        patch.setattr(units, "_compute", traced)
        patch.setattr("svib.pipeline.watch.BEGAN", 2**63)
        for variable in ("DVC_ROOT", "SVIB_STORE"):
            patch.delenv(variable, raising=False)
        for task, stage in product(tasks, ("check", "prepare", *STORED)):
            launch([stage, task])
    return project, missed


@pytest.fixture
def project(finished, tmp_path):
    return shutil.copytree(finished[0], tmp_path / "copy")


def edit(project, file, old, new):
    path = project / "src/svib" / file
    text = path.read_text("utf-8")
    assert old in text
    path.write_text(text.replace(old, new, 1), "utf-8")


def recomputed(project, task, stages=STORED):
    output = "".join(run(project, "python", "stages/run.py", stage, task) for stage in stages)
    assert counts(output)
    return {noun: count for (_, noun), count in computed(output).items()}


def test_whatever_runs_for_an_entry_is_in_its_key(finished):
    labels = {label.split()[0] for label, _, _ in finished[1]}
    assert labels >= {"finetune", "extract", "train", "predict", "transfer", "deepwordbug", "cw"}
    assert all(count > 5 for _, count, _ in finished[1])
    assert {label: names for label, _, names in finished[1] if names} == {}


def test_a_comment_a_message_an_optional_key_and_a_moved_figure_recompute_nothing(project):
    edit(project, "objectives/loss.py", "def entropy", "# In nats.\ndef entropy")
    edit(project, "training/loop.py", "Train in place", "Trains in place")
    edit(project, "attacks/evaluator.py", "mend its options", "change its options")
    edit(project, "models/backbones/loading.py", "cannot load", "could not load")
    edit(project, "objectives/vib.py", "#0072B2", "#123456")
    for file, key in {
        "attacks/base.py": "    examples: CountOrAll",
        "training/config.py": "    epochs: Count",
        "models/backbones/config.py": "    allow_bin: bool",
    }.items():
        edit(project, file, key, f"    novelty: int = 0\n{key}")
    (project / "src/svib/report/frontier.py").rename(project / "src/svib/report/pareto.py")
    edit(project, "report/files.py", "svib.report.frontier", "svib.report.pareto")
    assert recomputed(project, "images") == recomputed(project, "texts") == {}


def test_a_change_to_the_loss_retrains_and_attacks_only_the_heads_that_it_changes(project):
    edit(project, "objectives/loss.py", "fit + weight.rate * rate", "fit + 2 * weight.rate * rate")
    # MLE has no rate, and comes out the same. The probe is the fourth attack.
    expected = {"heads": 2, "predictions": 1, "attack results": 4, "transfers": 2}
    assert recomputed(project, "images") == expected


def test_a_change_to_one_objective_retrains_its_heads_alone(project):
    edit(project, "objectives/vib.py", 'knobs["beta"]', 'knobs["beta"] / 2')
    assert recomputed(project, "images", ["train"]) == {"heads": 1, "predictions": 1}


def test_a_change_to_the_preprocessing_of_images_leaves_texts_alone(project):
    edit(project, "models/backbones/image.py", 'mode="linear"', 'mode="nearest"')
    found = recomputed(project, "images")
    assert found == {
        "feature shards": 3,
        "heads": 2,
        "predictions": 2,
        "attack results": 8,
        "transfers": 4,
    }
    assert recomputed(project, "texts") == {}


def test_a_change_to_an_attacks_step_repeats_that_attack_alone(project):
    edit(project, "attacks/image/cw.py", "(1 + math.cos(", "(1 + 0.9 * math.cos(")
    assert recomputed(project, "images") == {"attack results": 2}


def examples(heading):
    """The files and the line that the manual gives for an extension."""
    page = (ROOT / "docs/architecture.md").read_text("utf-8")
    section = page.partition(f"### {heading}\n")[2].partition("\n#" + "## ")[0]
    module, line = re.findall(r"```py\n(.*?)```", section, re.S)
    return module.split()[1], module, line


def test_an_attack_and_an_objective_are_one_file_and_one_line_each(project):
    for heading, table, row in (
        ("An attack", "attacks/__init__.py", '        "cw":'),
        ("An objective", "objectives/__init__.py", '        "svib":'),
    ):
        file, module, line = examples(heading)
        (project / file).write_text(module)
        edit(project, table, row, line + row)
    changes = {"attacks.brighten": {"epsilon": [0.1, 0.3], **SIZE}, "grid.warm_vib": {"beta": 0.01}}
    changes = {f"tasks.images.{key}": value for key, value in changes.items()}
    edit_params(project / "params.yaml", changes, project / "params.yaml")
    output = run(project, "svib", "plan", "images", "--json", PYTHONPATH=str(project / "src"))
    rows = pd.DataFrame(json.loads(output[output.index("[\n {") :])).set_index("unit")
    assert list(rows.loc["heads", ["cached", "missing"]]) == [2, 1]
    assert list(rows.loc["pgd on test", ["cached", "missing"]]) == [2 * 4, 4]
    assert list(rows.loc["brighten on test", ["cached", "missing"]]) == [0, 3 * 2 * 4]
    output = run(project, "dvc", "repro", "report@images")
    found = {noun: pair for (_, noun), pair in counts(output).items()}
    # What is computed is of the new head or of the new attack.
    assert found == {
        "feature shards": (0, 3),
        "heads": (1, 2),
        "predictions": (1, 2),
        "attack results": (4 + 3 * 2, 2 * 4),
        "transfers": (2 + 3 * 2, 2 * 2),
    }
    reports = project / "reports/images"
    assert re.search(
        r"Warm VIB.*brighten 0\.3 accuracy",
        (reports / "tables/selected.md").read_text("utf-8"),
        re.S,
    )
    titles = [axes.get_title() for axes in curves_figure(Results("images", reports)).axes]
    assert "brighten, 4 test examples" in titles
    for figure in ("accuracy", "curves", "sweep", "training"):
        pixels = matplotlib.image.imread(reports / f"figures/{figure}.png")[..., :3]
        assert np.isclose(pixels, matplotlib.colors.to_rgb("#117733"), atol=1e-3).all(-1).any()
    assert "src/svib/objectives/warm_vib.py" in (project / "dvc.yaml").read_text("utf-8")


def test_the_same_files_are_plugins_too(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    Path("plugins").mkdir()
    for file, module, _ in map(examples, ("An attack", "An objective")):
        Path("plugins", Path(file).name).write_text(module)
    plugins, data = plugins_of(tmp_path), blobs(60, dtype=torch.float32)
    grid = {"seeds": 0, "warm_vib": {"beta": 0.01}}
    heads = svib.train_heads(
        data.features, data.labels, grid, train=ALIKE["train"], plugins=plugins
    )
    records = heads.attack(
        data.features, data.labels, {"brighten": {"epsilon": 2}}, plugins=plugins
    )
    assert set(records["head"]) == {"mle-seed0", "warm_vib-beta0.01-seed0"}
    assert records["distance"].max() == pytest.approx(2)
    assert looks(heads.table).loc["warm_vib", "label"] == "Warm VIB"
    # As a worker gets them.
    sent = pickle.dumps([plugins["brighten"], ATTACKS.find("brighten", plugins)(epsilon=1, **SIZE)])
    receive = "import pickle, sys; print(pickle.load(sys.stdin.buffer)[1].variants('a'))"
    assert subprocess.check_output([sys.executable, "-c", receive], input=sent) == b"['a_1']\n"
