"""How strong our PGD and CW are beside torchattacks' and Foolbox's, on stock InceptionV3.

    python3 run.py --all python benchmarks/strength.py FOLDER pgd|cw [--examples N] [--device cuda]

FOLDER holds ImageNet photographs in a folder for each synset. They are resized to 299 px on the
short side and cropped. Both sides get the same model, images, budget and number of steps.
"""

import argparse
import math
from pathlib import Path

import numpy as np
import timm
import torch
from timm.data import ImageNetInfo

from svib.attacks.image.cw import CarliniWagner
from svib.attacks.image.pgd import Pgd
from svib.attacks.in_memory import evaluate
from svib.data.decoding import CropSettings, read_crop
from svib.data.examples import Examples
from svib.data.splits import stratified_order
from svib.models.backbones.base import raw_inputs
from svib.models.backbones.image import ImageBackbone
from svib.models.classifier import Classifiers
from svib.models.stored import linear_head
from svib.numerics.devices import open_device

EPSILONS = [0.25 / 255, 0.5 / 255, 0.75 / 255]
PGD_STEPS = 10
PEER_STEP_SHARES = [0.25, 0.5]
TARGET, SEARCHES, CW_STEPS = 805, 5, 80
FOOLBOX_STEPS = [0.005, 0.002]


def read(folder, count):
    paths, synsets = sorted(folder.glob("n*/*")), ImageNetInfo().label_names()
    labels = np.array([synsets.index(path.parent.name) for path in paths])
    rows = stratified_order(labels, 0)[:count]
    return Examples(
        rows, labels[rows], np.stack([read_crop(paths[row], CropSettings(299)) for row in rows])
    )


def right_batches(examples, right, device):
    pixels, labels = raw_inputs(examples)[right], torch.tensor(examples.labels)[right]
    return zip(pixels.to(device).split(10), labels.to(device).split(10), strict=True)


def pgd(classifiers, examples):
    import torchattacks

    config = Pgd(epsilon=EPSILONS, steps=PGD_STEPS, examples=len(examples), heads="all")
    records, model = (
        evaluate("pgd", config, classifiers, examples, "pgd"),
        classifiers.classifier(0),
    )
    for epsilon, ours in records.groupby("budget"):
        right = torch.tensor((ours["clean_prediction"] == ours["label"]).to_numpy())
        theirs = []
        for share in PEER_STEP_SHARES:
            attack = torchattacks.PGD(model, epsilon, share * epsilon, PGD_STEPS)
            batches = right_batches(examples, right, classifiers.backbone.device)
            theirs.append(sum(int((model(attack(x, y)).argmax(1) == y).sum()) for x, y in batches))
        left = (right.numpy() & (ours["prediction"] == ours["label"])).sum()
        print(
            f"epsilon {255 * epsilon:g}/255: {right.sum()} of {len(right)} right when clean; "
            f"left by ours {left}, by torchattacks {theirs} at steps of {PEER_STEP_SHARES} epsilon",
            flush=True,
        )


def cw(classifiers, examples):
    import foolbox

    config = CarliniWagner(
        target=TARGET, searches=SEARCHES, steps=CW_STEPS, examples=len(examples), heads="all"
    )
    records = evaluate("cw", config, classifiers, examples, "cw")
    right = torch.tensor(records["distance"].notna().to_numpy())
    ours = records["distance"].where(records["prediction"] == TARGET, math.inf)[right.numpy()]
    show("ours", ours.to_numpy())
    device = classifiers.backbone.device
    model = foolbox.PyTorchModel(classifiers.classifier(0), (0, 1), device)
    for step in FOOLBOX_STEPS:
        # Its default c of 1e-3 would spend three of the five searches on values that are too small.
        attack = foolbox.attacks.L2CarliniWagnerAttack(
            SEARCHES, CW_STEPS, step, initial_const=1, abort_early=False
        )
        theirs = []
        for x, y in right_batches(examples, right, device):
            goal = foolbox.criteria.TargetedMisclassification(torch.full_like(y, TARGET))
            _, proposed, reached = attack(model, x, goal, epsilons=None)
            theirs += (proposed - x).flatten(1).norm(dim=1).where(reached, math.inf).tolist()
        show(f"Foolbox at step {step}", np.array(theirs))


def show(name, distances):
    print(
        f"{name}: {np.isfinite(distances).sum()} of {len(distances)} reach the target; "
        f"median distance {np.median(distances):.3f}; all {distances.round(3).tolist()}",
        flush=True,
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("attack", choices=["pgd", "cw"])
    parser.add_argument("--examples", type=int, default=50)
    parser.add_argument("--device", default="auto")
    arguments = parser.parse_args()
    torch.manual_seed(0)
    stock = timm.create_model("hf-hub:timm/inception_v3.tv_in1k", pretrained=True)
    own = {"pretrained": linear_head(stock.get_classifier())}
    backbone = ImageBackbone(stock).freeze().to(open_device(arguments.device))
    run = {"pgd": pgd, "cw": cw}[arguments.attack]
    run(Classifiers(backbone, own), read(arguments.folder, arguments.examples))
