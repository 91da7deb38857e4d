"""Fine-tune the backbone on the training split, or only record which backbone it is."""

from launch import Job, launch

from svib.backbones.base import check_fit
from svib.backbones.stored import open_pretrained, save_backbone
from svib.data.examples import Dataset
from svib.devices import open_device
from svib.finetune import finetune
from svib.heads.objectives import PRETRAINED
from svib.heads.stored import linear_head, save_head


def tune(job: Job) -> None:
    config = job.task.backbone
    dataset = Dataset.load(job.paths.splits)
    train = dataset.splits["train"]
    # Opened even with nothing to tune, so that a wrong model stops the run before any long work.
    backbone = open_pretrained(dataset.inputs, config).to(open_device(job.device))
    check_fit(backbone, train, job.key("backbone"))
    if config.finetune:
        classifier = finetune(backbone, train, len(dataset.classes), config.finetune)
        save_head(job.paths.backbone, PRETRAINED, linear_head(classifier))
    save_backbone(job.paths.backbone, dataset.inputs, config, backbone)


launch(tune)
