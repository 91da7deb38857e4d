"""Our attacks against torchattacks and TextAttack, on the heads of a finished `dvc repro`.

    python benchmarks/attacks.py [--device cuda] [--project FOLDER] [TASK ...]

Peers get the stock model and take one head at a time. They are timed on a few heads, and their
time is scaled to the grid. TextAttack gets dynamic padding and batches of 64.
"""

import argparse
from pathlib import Path

import torch
from training import seconds

from svib.attacks.table import evaluate
from svib.backbones.base import raw_inputs
from svib.backbones.stored import load_backbone, open_pretrained
from svib.classifier import Classifier, Panel
from svib.config.attacks import DeepWordBugConfig, FgsConfig, PwwsConfig
from svib.config.backbone import BackboneConfig
from svib.data.examples import Dataset
from svib.devices import open_device
from svib.formats import read_manifest
from svib.heads.index import read_index
from svib.heads.stored import load_head
from svib.layout import Layout


def torchattacks_fgs(config, panel, examples, paths):
    import torchattacks

    device = panel.backbone.device
    stored = BackboneConfig.model_validate(read_manifest(paths.backbone)["backbone"])
    stock = open_pretrained("image", stored).requires_grad_(False).to(device)
    pixels, labels = raw_inputs(examples).to(device), torch.tensor(examples.labels, device=device)

    def run(head):
        model = Classifier(stock, panel.classifier(head).head)
        with torch.no_grad():
            right = model(pixels).argmax(1) == labels
        left = []
        for epsilon in config.epsilon:
            proposed = torchattacks.FGSM(model, epsilon)(pixels[right], labels[right])
            with torch.no_grad():
                left.append(int((model(proposed).argmax(1) == labels[right]).sum()))
        return sum(left)

    return run


def textattack_recipe(config, panel, examples, paths):
    from svib.attacks.text.textattack_import import import_textattack, no_nltk_downloads

    textattack, backbone = import_textattack(), panel.backbone
    name = {"pwws": "PWWSRen2019", "deepwordbug": "DeepWordBugGao2018"}[config.kind]
    options = {"padding": True, "truncation": True, "max_length": backbone.tokenize.max_tokens}

    class Stock(textattack.models.wrappers.ModelWrapper):
        def __init__(self, head):
            self.model = panel.classifier(head).head

        @torch.no_grad()
        def __call__(self, texts):
            inputs = backbone.tokenize.inner(texts, return_tensors="pt", **options)
            return self.model(backbone.model(**inputs.to(backbone.device)).pooler_output)[0]

    def run(head):
        with no_nltk_downloads():
            attack = getattr(textattack.attack_recipes, name).build(Stock(head))
        attack.goal_function.batch_size = 64
        results = map(attack.attack, examples.values, examples.labels.tolist())
        return sum(isinstance(r, textattack.attack_results.FailedAttackResult) for r in results)

    return run


CASES = {
    "image": [(FgsConfig(epsilon=[0.02, 0.1], examples=64, heads="all"), torchattacks_fgs)],
    "text": [
        (DeepWordBugConfig(examples=8, heads="all"), textattack_recipe),
        (PwwsConfig(examples=4, heads="all"), textattack_recipe),
    ],
}
PEER_HEADS = 3


def run_task(paths, device):
    dataset, index = Dataset.load(paths.splits), read_index(paths.heads)
    names = list(index["head"][~index["failed"] & index["seed"].notna()])
    heads = {name: load_head(paths.heads, name) for name in names}
    panel = Panel(load_backbone(paths.backbone, device), heads)
    for config, peer in CASES[dataset.inputs]:
        run_case(config, peer, panel, dataset, paths)


def run_case(config, peer, panel, dataset, paths):
    # The end of the split, which the pipeline's attacks do not reach.
    examples, device = dataset.splits["test"][-config.examples :], panel.backbone.device
    few = [len(panel) * (2 * i + 1) // (2 * PEER_HEADS) for i in range(PEER_HEADS)]
    run_peer, outcomes = peer(config, panel, examples, paths), []

    def ours(split):
        return evaluate(config.kind, config, panel, split, config.kind)

    ours(dataset.splits["val"][: 1 if examples.is_text else config.examples])  # Warms up both.
    peer(config, panel, examples[:1] if examples.is_text else examples, paths)(0)
    mine = seconds(lambda: outcomes.append(ours(examples)), device)
    theirs = [seconds(lambda head=head: outcomes.append(run_peer(head)), device) for head in few]
    records, *left = outcomes
    records = records[records["head"].isin([panel.names[head] for head in few])]
    right = (records["prediction"] == records["label"]).sum()
    ratios = sorted(time * len(panel) / mine for time in theirs)
    print(
        f"{config.kind}, {len(panel)} heads, {len(examples)} examples: {mine:.2f} s; "
        f"{sum(ratios) / len(ratios):.1f}x ({ratios[0]:.1f} to {ratios[-1]:.1f}) the peer; still "
        f"right on its heads: ours {right}, peer {sum(left)}",
        flush=True,
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", nargs="*", default=["digits", "reviews"])
    parser.add_argument("--device", default="auto")
    parser.add_argument("--project", type=Path, default=Path())
    arguments = parser.parse_args()
    for task in arguments.tasks:
        run_task(Layout(task, arguments.project), open_device(arguments.device))
