"""Pass every split through the frozen backbone."""

from launch import Job, launch

from svib.backbones.stored import load_backbone
from svib.data.examples import Dataset
from svib.devices import open_device
from svib.extract import extract


def extract_features(job: Job) -> None:
    backbone = load_backbone(job.paths.backbone, open_device(job.device))
    extract(backbone, Dataset.load(job.paths.splits), job.paths.features)


launch(extract_features)
