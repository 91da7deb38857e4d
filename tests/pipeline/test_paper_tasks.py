"""`imagenet`, `imdb` and `mnist` through DVC, on tiny data in the real layouts."""

import json
import shutil

import layouts
import numpy as np
import pandas as pd
import pytest
import timm
import torch
from builders import DEFAULTS
from lxml import html
from matplotlib.figure import Figure
from PIL import Image
from project import STAGE, counts, edit_params, new_project, run
from torchvision import transforms
from transformers import AutoModelForSequenceClassification, AutoTokenizer

import svib
from svib.core.paths import Layout
from svib.core.records import INFORMATION, load_attacks
from svib.data.examples import Dataset
from svib.report.files import write_report

pytestmark = pytest.mark.usefixtures("warm")

TASKS = ["imagenet", "imdb", "mnist"]
GRID = {"seeds": [0], "vceb": {"rho": [2]}, "svib": {"beta": [0.01], "lambda": [1]}}
FIGURES = [
    "accuracy",
    "curves",
    "findings",
    "frontier",
    "information",
    "latents",
    "sweep",
    "training",
]


@pytest.fixture(scope="module")
def published(tmp_path_factory):
    """A text classifier saved as the paper's is: without safetensors or names for its labels."""
    folder, bert = tmp_path_factory.mktemp("bert"), DEFAULTS["reviews"].backbone
    torch.manual_seed(0)
    model = AutoModelForSequenceClassification.from_pretrained(bert.model, revision=bert.revision)
    model.config.architectures = [type(model).__name__]
    model.config.save_pretrained(folder)
    torch.save(model.state_dict(), folder / "pytorch_model.bin")
    tokenizer = AutoTokenizer.from_pretrained(bert.model, revision=bert.revision)
    tokenizer.save_pretrained(folder)
    return folder, model.eval(), tokenizer


@pytest.fixture(scope="module")
def finished(tmp_path_factory, published, reviews, digits):
    changes = {
        "run": TASKS,
        "tasks.imagenet.data.train": "all",
        "tasks.imagenet.data.val": 3,
        "tasks.imagenet.head.hidden": [32],
        "tasks.imagenet.head.latent": 32,
        "tasks.imagenet.train": {"epochs": 20, "batch_size": 8, "lr": 1e-3},
        "tasks.imagenet.grid": {key: GRID[key] for key in ("seeds", "svib")},
        "tasks.imagenet.attacks.fgs": {"epsilon": 0.023, "examples": 1, "heads": "selected"},
        "tasks.imagenet.attacks.fgs_paper": {"epsilon": 0.5, "examples": "all", "heads": "all"},
        "tasks.imagenet.attacks.cw": {
            "target": 805,
            "searches": 1,
            "steps": 2,
            "examples": 1,
            "heads": "all",
        },
        "tasks.imagenet.attacks.pgd": {
            "epsilon": 0.023,
            "steps": 2,
            "examples": 1,
            "heads": "selected",
        },
        "tasks.imdb.data.path": "datasets/aclImdb",
        "tasks.imdb.data.val": 4,
        "tasks.imdb.backbone.model": str(published[0]),
        "tasks.imdb.train.epochs": 20,
        "tasks.imdb.grid": GRID,
        "tasks.mnist.data.path": "datasets/mnist.npz",
        "tasks.mnist.data.val": 10,
        "tasks.mnist.train.epochs": 8,
        "tasks.mnist.train.lr": 1e-3,
        "tasks.mnist.grid.seeds": [0],
        "tasks.mnist.attacks.fgs.examples": 10,
        "tasks.mnist.attacks.pgd.steps": 2,
    }
    changes |= {f"tasks.imdb.attacks.{name}.examples": 4 for name in DEFAULTS["imdb"].attacks}
    project = new_project(tmp_path_factory.mktemp("paper") / "my project", changes, clone=False)
    without_data = run(project, "dvc", "repro", succeeds=False)
    layouts.imagenet(project / "datasets/imagenet", "packed devkit", val=3)
    texts = [
        [(y, f"{x[:70]} {layouts.HOSTILE}") for y, x in zip(part.labels, part.values, strict=True)]
        for part in (reviews["train"][:44], reviews["test"][:12])
    ]
    layouts.acl_imdb(project / "datasets/aclImdb", *texts)
    layouts.mnist(project / "datasets/mnist.npz", digits["train"][:310], digits["test"][:20])
    planned = plan(project)
    return project, without_data, planned, run(project, "dvc", "repro")


@pytest.fixture
def project(finished):
    return finished[0]


def plan(project, *tasks):
    output = run(project, "svib", "plan", "--json", *tasks)
    return pd.DataFrame(json.loads(output[output.index("[\n {") :]))


def heads_of(project, task):
    return pd.read_csv(project / "reports" / task / "heads.csv", index_col="head")


def test_the_grids_are_the_papers():
    for task in ("imagenet", "imdb"):
        settings = pd.DataFrame([(h.objective, h.setting) for h in DEFAULTS[task].grid.heads()])
        assert settings.groupby(0)[1].nunique().to_dict() == {
            "mle": 1,
            "vib": 8,
            "vceb": 7,
            "svib": 12,
        }
        assert len(settings) == 140
        assert DEFAULTS[task].train.vceb_rate == "sampled"


def test_missing_data_stops_the_run_before_any_model_is_loaded(finished):
    assert STAGE.findall(finished[1])[-1] == "prepare@imagenet"
    assert "datasets/imagenet does not exist; download ILSVRC 2012" in finished[1]
    assert "Traceback" not in finished[1]


def test_pretrained_under_fgs_paper_is_what_plain_pytorch_gives(project):
    config, std = DEFAULTS["imagenet"].backbone, torch.tensor([0.229, 0.224, 0.225]).view(3, 1, 1)
    model = timm.create_model(f"hf-hub:{config.model}@{config.revision}", pretrained=True).eval()
    crop = transforms.Compose(
        [transforms.Resize(299), transforms.CenterCrop(299), transforms.ToTensor()]
    )
    test = Dataset.load(project / "data/imagenet/splits").splits["test"]
    files = [project / "datasets/imagenet" / file for file in test.values.files]
    pixels = torch.stack([crop(Image.open(file)) for file in files[:2]])
    ours = svib.load_classifier("imagenet", "pretrained", root=project)
    torch.testing.assert_close(ours(pixels), model(2 * pixels - 1), atol=1e-4, rtol=0)

    records = load_attacks(project / "data/imagenet/attacks").query("attack == 'fgs_paper_0.5'")
    own = records[records["head"] == "mle-seed0"][:2]
    mle = svib.load_classifier("imagenet", "mle-seed0", root=project)
    normalised = (pixels / std).requires_grad_()
    (-mle(normalised * std)[[0, 1], test.labels[:2].tolist()]).sum().backward()
    attacked = mle((normalised + 0.5 * normalised.grad.sign()) * std)
    assert list(own["prediction"]) == attacked.argmax(1).tolist()
    assert list(own["distance"]) == pytest.approx([0.5, 0.5], abs=1e-5)
    head = heads_of(project, "imagenet").loc["mle-seed0"]
    retained = head["fgs_paper_0.5_accuracy"] / head["test_accuracy"]
    assert head["fgs_paper_0.5_retained"] == pytest.approx(retained)


def test_the_text_models_own_classifier_is_pretrained(project, published):
    _, model, tokenizer = published
    texts = ["A quiet, moving film.", "Dull."]
    expected = model(**tokenizer(texts, padding=True, return_tensors="pt")).logits
    logits = svib.load_classifier("imdb", "pretrained", root=project)(texts)
    torch.testing.assert_close(logits, expected, atol=1e-5, rtol=0)


def test_mnist_learns_from_pixels_and_samples_its_predictions(project):
    assert (heads_of(project, "mnist")["test_accuracy"] > 0.5).all()
    vib = svib.load_classifier("mnist", "vib-beta0.001-seed0", root=project)
    assert vib.backbone(torch.tensor([[[[0, 0.5, 1]]]])).tolist() == [[-1, 0, 1]]
    assert vib.head.samples == 12


@pytest.mark.parametrize("task", TASKS)
def test_every_head_has_its_estimates_and_the_page_every_exhibit(project, task):
    heads, folder = heads_of(project, task), project / "reports" / task
    assert list(np.isinf(heads["xz_upper"])) == list(heads["objective"].isin(["mle", "pretrained"]))
    assert heads[list(INFORMATION)].notna().all(axis=None)
    assert (heads["entropy_given_y"] >= heads["entropy_given_z"] - 1e-5).all()
    page = html.parse(folder / "index.html")
    assert page.xpath("//h2/@id")[:3] == ["findings", "verdict", "checks"]
    assert all(link.startswith(("data:", "#")) for link in page.xpath("//@src | //@href"))
    examples = len(list(folder.glob("examples/*.tex" if task == "imdb" else "examples/*.pdf")))
    assert examples
    assert len(page.xpath("//img | //table[@class='prose']")) == len(FIGURES) + examples
    for name in FIGURES:
        assert (folder / f"figures/{name}.pdf").read_bytes().startswith(b"%PDF")


def test_git_gets_nothing_that_quotes_the_data_and_dvc_no_photograph(project):
    new = run(project, "git", "ls-files", "--others", "--exclude-standard").splitlines()
    assert "reports/imdb/tables/settings.tex" in new
    assert not [f for f in new if f.endswith(".html") or "examples" in f or "datasets" in f]
    assert not [f for f in new if b"alert(1)" in (project / f).read_bytes()]
    cached = (file for file in (project / ".dvc/cache").rglob("*") if file.is_file())
    assert not [file for file in cached if file.read_bytes().startswith(b"\xff\xd8\xff")]


@pytest.mark.parametrize("task", ["imdb", "mnist"])
def test_hostile_reviews_and_class_names_stay_text(project, task, tmp_path, monkeypatch):
    for part in ("data", "reports"):
        shutil.copytree(project / part / task, tmp_path / part / task)
    paths, names = Layout(task, tmp_path), ["=1+1", "$x$", "50%_a", "_a", r"$\nothing$"]
    manifest = json.loads((paths.splits / "manifest.json").read_bytes())
    manifest["classes"] = (2 * names)[: len(manifest["classes"])]
    (paths.splits / "manifest.json").write_text(json.dumps(manifest))
    labels, save = [], Figure.savefig

    def noted(figure, *arguments, **options):
        labels.extend(text for legend in figure.legends for text in legend.texts)
        save(figure, *arguments, **options)

    monkeypatch.setattr(Figure, "savefig", noted)
    write_report(task, paths)
    assert set(manifest["classes"]) <= {t.get_text() for t in labels if not t.get_parse_math()}
    if task == "imdb":
        page = html.parse(paths.reports / "index.html")
        assert not page.xpath("//script")
        assert "</script>" in page.getroot().text_content()
        for file in paths.reports.glob("examples/*"):
            content = file.read_text(encoding="utf-8")
            assert file.suffix == ".csv" or not any(t in content for t in ("<script>", "$x$"))
            assert '"=1+1"' not in content


def test_the_plan_foretold_the_run_and_then_has_nothing_left(finished):
    project, _, planned, output = finished
    assert not planned.query("stage != 'prepare'")["cached"].any()
    assert (planned.query("missing > 0")[["seconds", "memory_bytes", "disk_bytes"]] > 0).all(
        axis=None
    )
    for task, rows in planned.groupby("task"):
        missing = rows.groupby("stage")["missing"].sum()
        assert missing["train"] == counts(output)[f"train@{task}", "heads"][0]
        records = load_attacks(project / "data" / task / "attacks")
        assert missing["attack"] == (records["access"] != "transfer").sum()
    assert "Nothing to compute." in run(project, "svib", "plan")


def test_the_plan_for_a_new_setting_is_its_heads_alone(project, tmp_path):
    copy = shutil.copytree(project, tmp_path / "copy")
    changes = {"tasks.mnist.grid.vib.beta": [1e-3, 0.01]}
    edit_params(copy / "params.yaml", changes, copy / "params.yaml")
    before = run(copy, "git", "status", "--porcelain", "--untracked-files=all")
    rows = plan(copy, "mnist").set_index("unit")[["cached", "missing"]]
    assert list(rows.loc["heads"]) == [2, 1]
    assert list(rows.loc["pgd on test"]) == [2 * 4 * 20, 4 * 20]
    assert list(rows.loc["unbounded on test"]) == [2 * 20, 0]
    assert run(copy, "git", "status", "--porcelain", "--untracked-files=all") == before

    next(copy.glob("datasets/aclImdb/train/pos/*")).unlink()
    assert "imdb: 43 train, 4 val, 8 test" in run(copy, "dvc", "repro", "prepare@imdb")
