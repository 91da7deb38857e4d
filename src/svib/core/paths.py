"""Where a task's files lie in a project. `dvc.yaml` names the same paths."""

from pathlib import Path

from svib.core.errors import UserError
from svib.core.section import choices

# The head that is the classifier of the backbone's publisher, or of its fine-tuning.
PRETRAINED = "pretrained"

_PACKAGE = Path(__file__).resolve().parents[1]
# The pipeline's files and the manual: inside a wheel, or at the root of a checkout.
TEMPLATE = _PACKAGE / "template" if (_PACKAGE / "template").is_dir() else _PACKAGE.parents[1]


class Layout:
    def __init__(self, task: str, root: Path = Path()) -> None:
        data = root / "data" / task
        self.inputs = data / "inputs"
        self.splits = data / "splits"
        self.backbone = data / "backbone"
        self.features = data / "features"
        self.retention = data / "retention"
        self.heads = data / "heads"
        self.predictions = data / "predictions.parquet"
        self.training = data / "training.parquet"
        self.latents = data / "latents"
        self.attacks = data / "attacks"
        self.fresh = data / "fresh"
        self.fresh_predictions = self.fresh / "predictions.parquet"
        self.work = data / "work"
        self.reports = root / "reports" / task

    def folder_of(self, head: str) -> Path:
        """The grid's heads come from `train`, and those of fresh seeds from `attack`."""
        return self.fresh if (self.fresh / f"{head}.safetensors").exists() else self.heads


def layout_of(task: str, root: str | Path) -> Layout:
    """For a task that the user names, and that should have run."""
    known = sorted(path.parent.name for path in Path(root).glob("reports/*/heads.csv"))
    layout = Layout(task, Path(root))
    if known and task not in known and not layout.heads.exists():
        raise UserError(f"no task {task} has run there; run `dvc repro`, or {choices(task, known)}")
    return layout


def project_folder() -> Path:
    here = Path.cwd()
    for folder in (here, *here.parents):
        if (folder / ".dvc").is_dir():
            return folder
    raise UserError(f"{here} is not inside a DVC project; change to the project's folder")
