"""`svib init`, and its projects through DVC."""

import re
import sys
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import timm
import torch
from builders import DEFAULTS, ROOT, blobs, library
from layouts import class_folders
from project import STAGE, computed, edit_params, run
from ruamel.yaml import YAML
from timm.models import save_for_hf

import svib
from svib.cli.main import main
from svib.core.errors import UserError
from svib.core.paths import Layout
from svib.data.examples import Dataset
from svib.pipeline.executors.config import Placement
from svib.pipeline.params import load_params
from svib.pipeline.scaffold.settings import task_name
from svib.pipeline.stage import Job
from svib.pipeline.stages import STAGES

pytestmark = pytest.mark.usefixtures("warm")

PAGE = (ROOT / "docs/python.md").read_text("utf-8")
EXAMPLES = re.findall(r"```python\n(.*?)```", PAGE, re.S)
PLUGINS = {code.split()[1]: code for code in EXAMPLES if code.startswith("# plugins/")}
SECTIONS = YAML(typ="safe").load("".join(re.findall(r"```yaml\n(.*?)```", PAGE, re.S)))
QUICK = {"train.epochs": 5, "grid": {"seeds": [0], "vib": {"beta": [0.01]}}, "comparisons.seeds": 2}


def init(*arguments):
    main(["init", *map(str, arguments)])


def change(project, task, changes):
    changes = {f"tasks.{task}.{key}": value for key, value in changes.items()}
    edit_params(project / "params.yaml", changes, project / "params.yaml")


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def stale(project):
    return re.findall(r"^(\w+)@", run(project, "dvc", "status"), re.M)


def with_plugins(project):
    for name, code in PLUGINS.items():
        (project / name).write_text(code)


@pytest.fixture
def arrays(tmp_path):
    data = blobs(300, dtype=torch.float32)
    np.savez(tmp_path / "blobs.npz", x=data.features.numpy(), y=data.labels.numpy())
    return tmp_path / "blobs.npz"


def test_without_data_it_is_the_default_study(tmp_path):
    init(tmp_path / "new")
    assert (tmp_path / "new/params.yaml").read_bytes() == (ROOT / "params.yaml").read_bytes()
    ours, theirs = (
        YAML(typ="safe").load(p / "dvc.yaml")["stages"] for p in (ROOT, tmp_path / "new")
    )
    for name, stage in ours.items():
        kept = [dep for dep in stage["deps"] if not dep.startswith("src/")]
        assert theirs[name] == stage | {"deps": [*kept, "stages/version.txt"]}
    assert STAGE.findall(run(tmp_path / "new", "dvc", "repro", "check@digits")) == ["check@digits"]


def test_the_default_study_needs_no_attack_library(tmp_path):
    init(tmp_path)
    params = load_params(tmp_path / "params.yaml")
    assert params.tasks == DEFAULTS
    assert not any(a.library for task in params.run for a in params.tasks[task].attacks.values())


def test_no_file_is_overwritten(tmp_path, arrays):
    (project := tmp_path / "mine").mkdir()
    (project / ".gitignore").write_text("mine")
    (project / "dvc.yaml").write_text("stages: {}")
    before = contents(project)
    with pytest.raises(SystemExit, match=r"dvc\.yaml is not what this svib writes"):
        init(project)
    assert contents(project) == before
    (project / "dvc.yaml").unlink()
    init(project, "--data", arrays)
    change(project, "blobs", QUICK)
    before = contents(project)
    with pytest.raises(SystemExit, match=r"params\.yaml exists, and is never overwritten"):
        init(project, "--data", arrays)
    init(project)
    assert contents(project) == before
    assert (project / ".gitignore").read_text() == "mine"


def test_outputs_never_lie_among_the_users_files(tmp_path):
    photos = class_folders(tmp_path / "data/photos", "ab", 5)
    for folder, data in ((photos / "study", photos), (tmp_path, tmp_path / "data")):
        with pytest.raises(SystemExit, match="which is part of the data"):
            init(folder, "--data", data)
    init(tmp_path, "--data", photos, "--model", "pixels")
    assert load_params(tmp_path / "params.yaml").run == ("photos_study",)


def test_a_fault_leaves_no_project(tmp_path):
    with pytest.raises(SystemExit, match="did you mean resnet18"):
        init(
            tmp_path / "new",
            "--data",
            class_folders(tmp_path / "a", "ab", 5),
            "--model",
            "resnet-18",
        )
    with pytest.raises(SystemExit, match="--model describes your data; add --data"):
        init(tmp_path / "new", "--model", "resnet18")
    assert not (tmp_path / "new").exists()


@pytest.mark.parametrize(
    ("source", "name"),
    [
        ("/a/Mes Données.v2.csv", "mes_donnees"),
        ("hf:a/ag-news", "ag_news"),
        ("/2024", "data_2024"),
        ("/写真", "data"),
    ],
)
def test_a_task_is_named_after_its_data(source, name):
    assert task_name(source) == name


def test_check_stops_what_would_fail_later(tmp_path, arrays, monkeypatch):
    def check(task, **placement):
        STAGES["check"].run(Job("t", task, Placement(**placement), Layout("t")))

    init(project := tmp_path / "new", "--data", arrays)
    monkeypatch.chdir(project)
    check(task := load_params().tasks["blobs"])
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.raises(UserError, match="device: PyTorch finds no cuda device; use auto or cpu"):
        check(task, device="cuda")
    with_plugins(project)
    change(project, "blobs", {"grid.focal": {"gama": 1}})
    with pytest.raises(UserError, match=r"plugins/focal.py cannot be called as loss\(step, gama\)"):
        check(load_params().tasks["blobs"])
    monkeypatch.setitem(sys.modules, "torchattacks", None)
    with pytest.raises(UserError, match=r"square: torchattacks is not installed.*--no-deps"):
        check(DEFAULTS["digits"].model_copy(update={"attacks": {"square": library("Square")}}))


def test_one_command_upgrades_a_project_and_keeps_what_the_user_added(
    tmp_path, monkeypatch, capsys
):
    init(project := tmp_path / "new")
    monkeypatch.chdir(project)
    current = YAML(typ="safe").load(project / "dvc.yaml")["stages"]
    Path("stages/version.txt").write_text("0.4.0\n")
    output = run(project, "python", "stages/run.py", "check", "digits", succeeds=False)
    assert re.search("svib 0.4.0 wrote this project.*run `svib upgrade`", output)
    for name in ("train", "mine"):
        Path(f"stages/{name}.py").write_text(f"# {name}")
    old = (
        "stages:\n  train: {cmd: python stages/train.py, frozen: true}\n  # Mine.\n  x: {cmd: ls}\n"
    )
    Path("dvc.yaml").write_text(old)
    main(["upgrade"])
    expected = current | {"train": current["train"] | {"frozen": True}, "x": {"cmd": "ls"}}
    assert YAML(typ="safe").load(project / "dvc.yaml")["stages"] == expected
    assert "\n  # Mine.\n  x:" in Path("dvc.yaml").read_text()
    assert sorted(file.name for file in Path("stages").glob("*.py")) == ["mine.py", "run.py"]
    assert Path("stages/version.txt").read_text() == version("svib") + "\n"
    saved = contents(Path(".svib/before-upgrade")).values()
    assert sorted(saved) == [b"# train", b"0.4.0\n", old.encode()]
    main(["upgrade"])
    assert capsys.readouterr().out.endswith("The project is up to date.\n")


def test_dvc_notices_each_change_to_the_images_and_the_model(tmp_path):
    def save_model(seed):
        torch.manual_seed(seed)
        model = timm.create_model("test_resnet", zero_init_last=False)
        model.pretrained_cfg["input_size"] = (3, 32, 32)
        save_for_hf(model, tmp_path / "my model", safe_serialization=True)

    save_model(0)
    photos = class_folders(tmp_path / "mes photos é", ["$x$ <b>", "dog"], 10)
    (photos / "linked").symlink_to(class_folders(tmp_path, ["elsewhere"], 10, 1) / "elsewhere")
    (photos / "notes.txt").touch()
    project = tmp_path / "my study"
    run(tmp_path, "svib", "init", project, "--data", photos.name, "--model", "my model")
    change(project, "mes_photos_e", QUICK)
    assert "Report: reports/mes_photos_e/index.html" in run(project, "dvc", "repro")
    page = (project / "reports/mes_photos_e/index.html").read_text("utf-8")
    assert "Skipped, as not an image of a known format: 1" in page
    assert STAGE.findall(run(project, "dvc", "repro")) == ["check@mes_photos_e"]

    predictions = svib.load_results("mes_photos_e", root=project).predictions
    test = Dataset.load(project / "data/mes_photos_e/splits").splits["test"]
    heads = svib.load_heads("mes_photos_e", root=project)
    again = heads.predict([photos / file for file in test.values.files])["mle-seed0"]
    assert list(again) == list(
        predictions.query("head == 'mle-seed0' and split == 'test'")["prediction"]
    )
    with pytest.raises(UserError, match="did you mean mes_photos_e"):
        svib.load_results("mes_photos", root=project)

    (photos / "dog/0.png").write_bytes((photos / "dog/1.png").read_bytes())
    (photos / "dog/later").symlink_to(class_folders(tmp_path, ["later"], 3, 2) / "later")
    assert "1 duplicates dropped" in run(project, "dvc", "repro", "extract@mes_photos_e")
    splits = Dataset.load(project / "data/mes_photos_e/splits").splits
    assert sum(map(len, splits.values())) == 32
    save_model(1)
    output = run(project, "dvc", "repro", "extract@mes_photos_e")
    assert computed(output) == {("extract@mes_photos_e", "feature shards"): 3}


def test_plugins_run_and_an_edit_recomputes_only_what_uses_it(tmp_path, arrays):
    run(tmp_path, "svib", "init", "study", "--data", arrays)
    with_plugins(project := tmp_path / "study")
    own = {"grid.focal": SECTIONS["grid"]["focal"], "attacks.noise": SECTIONS["attacks"]["noise"]}
    change(project, "blobs", QUICK | own)
    output = run(project, "dvc", "repro")
    assert re.search(r"\| gamma +\| +\| +\| +\| [12] +\|", output)
    results = svib.load_results("blobs", root=project)
    assert results.heads["noise_0.1_accuracy"].count() == 3 * 2
    assert set(results.findings["a"]) == {"focal", "vib"}
    for line in ("focal is ", "clean, on these 20", "noise 20), so those"):
        assert line in output
    assert {"focal", "vib", "mle"} == set(results.comparisons["a"])
    assert results.checks.query("check == 'large_budget_breaks'")["passed"].all()
    assert stale(project) == []
    content = arrays.read_bytes()
    arrays.write_bytes(content + b" ")
    assert stale(project) == ["check", "prepare"]
    arrays.write_bytes(content)

    (project / "plugins/noise.py").write_text(PLUGINS["plugins/noise.py"].replace("(tries)", "(1)"))
    new = computed(run(project, "dvc", "repro", "attack@blobs"))
    assert new["attack@blobs", "attack results"] == 3 * 2 * 2
    assert ("train@blobs", "heads") not in new
    (project / "plugins/focal.py").write_text(PLUGINS["plugins/focal.py"].replace("1 -", "2 -"))
    assert computed(run(project, "dvc", "repro", "train@blobs"))["train@blobs", "heads"] == 2


def test_the_manuals_examples_run_on_a_new_project_of_texts(tmp_path, reviews, monkeypatch):
    rows = reviews["train"][:60]
    table = pd.DataFrame(
        {"Review": rows.values, "Sentiment": np.array(["bad", "good"])[rows.labels]}
    )
    table.assign(Review=table["Review"].str[:80]).to_csv(tmp_path / "reviews.csv", sep=";")
    init(
        project := tmp_path / "study",
        "--data",
        tmp_path / "reviews.csv",
        "--model",
        DEFAULTS["reviews"].backbone.model,
    )
    change(project, "reviews", QUICK | {"attacks.pwws.examples": 2})
    monkeypatch.chdir(project)
    with pytest.raises(UserError, match="does not list review in run; add it, or did you mean"):
        svib.run("review")
    with pytest.raises(UserError, match="no task is named review; did you mean reviews"):
        svib.plan("review")
    run(project, "dvc", "repro", "compare@reviews")
    assert len(svib.run("reviews").heads["seed"].unique()) == 1 + 2
    assert Path("reports/reviews/index.html").exists()
    with_plugins(project)
    monkeypatch.syspath_prepend(project)
    pages = sorted(page for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")])
    scope = {}
    torch.manual_seed(0)
    for page in pages:
        for code in re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.S):
            exec(code, scope)
    assert set(scope["records"]["head"]) == {"mle-seed0", "focal-beta0.01-gamma2-seed0"}
    assert scope["results"].classes == ["bad", "good"]


def test_only_the_version_needs_an_installed_package(capsys):
    with pytest.raises(SystemExit):
        main(["--version"])
    assert capsys.readouterr().out == f"svib {version('svib')}\n"
    # Without site-packages, as in a checkout that is not installed.
    command = [sys.executable, "-S", "-m", "svib", "bench", "--help"]
    assert "--random-weights" in run(ROOT / "src", *command)


def test_the_manual_is_at_hand(capsys):
    main(["docs"])
    listed = re.findall(r"svib docs (\S+)", capsys.readouterr().out)
    sources = [*ROOT.glob("src/**/*.py"), ROOT / "params.yaml", ROOT / "plugins/README.md"]
    named = {
        n
        for file in sources
        for n in re.findall(r"`svib docs (\S+)`", Path(file).read_text("utf-8"))
    }
    assert {"params", "python"} <= named <= set(listed)
