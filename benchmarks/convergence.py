"""How near our nearest mistakes are beside other searches', on a task that has run.

    python3 run.py --all python benchmarks/convergence.py CHECK TASK [--project FOLDER] [--pairs N]

apgd        What APGD takes from the test examples that the run's records leave right at --epsilon
fmn         Mean distances beside Foolbox's FMN at as many passes, in both norms
words       Mean edits beside DeepWordBug's, and swaps beside PWWS's
exhaustive  On the first words of texts, how often our edits are the fewest possible
"""

import argparse
import math
from pathlib import Path

import numpy as np
import pandas as pd
import torch

from svib.attacks.budgets import ORDERS
from svib.attacks.distance.attack import Distance
from svib.attacks.distance.changes import ALPHABET
from svib.attacks.distance.judge import Wanted, judged
from svib.attacks.distance.minimum_norm import passes
from svib.attacks.in_memory import evaluate
from svib.attacks.text.deepwordbug import DeepWordBug
from svib.attacks.text.pwws import Pwws
from svib.core.paths import Layout
from svib.core.records import load_attacks
from svib.data.examples import Dataset, Examples
from svib.evaluation.selection import under_test
from svib.models.backbones.base import raw_inputs
from svib.models.backbones.stored import load_backbone
from svib.models.classifier import Classifiers
from svib.models.sampling import expected
from svib.models.stored import load_head
from svib.numerics.devices import open_device

FMN_STEPS = {"linf": [0.3, 0.1, 0.05], "l2": [0.1, 0.05, 0.015]}
MOST_CHANGES, SHORT_CHARACTERS, FIRST_EDITS = 30, 48, 60


def on_backbone(paths, names):
    backbone = load_backbone(paths.backbone, open_device("auto"))
    return Classifiers(backbone, {name: load_head(paths.folder_of(name), name) for name in names})


def one_of_each(paths):
    heads = under_test(pd.read_csv(paths.reports / "heads.csv")).dropna(subset="seed")
    return on_backbone(paths, heads.drop_duplicates("objective")["head"])


def distances(attack, classifiers, examples, failure=math.inf):
    """For the pairs that were right."""
    records = evaluate("attack", attack, classifiers, examples, type(attack).__name__)
    records = records[records["distance"].notna()].set_index(["head", "example"])
    return records["distance"].where(records["prediction"] != records["label"], failure)


def rows_of(split, examples):
    return split[pd.Index(split.ids).get_indexer(examples)]


class Logits(torch.nn.Module):
    """Of the head that goes with the nearest clean image, so that a peer's batch has many heads."""

    def __init__(self, classifiers, clean, heads):
        super().__init__()
        self.classifiers, self.clean, self.heads = classifiers, clean.flatten(1), heads

    def forward(self, pixels):
        rows = torch.cdist(pixels.detach().flatten(1), self.clean).argmin(1).cpu()
        features = self.classifiers.backbone(pixels.flatten(1).view(pixels.shape))
        return expected(self.classifiers.logits(features, self.heads[rows]))


def apgd(paths, test, pairs, epsilon):
    from pyautoattack.autopgd_base import APGDAttack, APGDAttack_targeted

    records = load_attacks(paths.attacks).query("split == 'test' and access == 'distance'")
    seeds = records["head"].str.rpartition("seed")[2].astype(int)
    records = records.loc[seeds.sort_values(kind="stable").index[:pairs]]
    is_near = (records["prediction"] != records["label"]) & (records["distance"] <= epsilon)
    robust = records[(records["clean_prediction"] == records["label"]) & ~is_near]
    classifiers, taken = on_backbone(paths, robust["head"].unique()), 0
    options = {"n_iter": 100, "eps": epsilon, "seed": 0, "device": classifiers.backbone.device}
    for _, rows in robust.groupby(robust.groupby("example").cumcount()):
        part, heads = rows_of(test, rows["example"]), rows["head"].map(classifiers.names.index)
        x, y = (t.to(options["device"]) for t in (raw_inputs(part), torch.tensor(part.labels)))
        model = Logits(classifiers, x, torch.tensor(heads.to_numpy()))
        targeted = APGDAttack_targeted(model, n_target_classes=classifiers.classes - 1, **options)
        for attack in (APGDAttack(model, loss="ce", **options), targeted):
            if len(x):
                stands = model(attack.perturb(x, y)).argmax(1) == y
                x, y, taken = x[stands], y[stands], taken + int((~stands).sum())
    print(
        f"{len(robust)} of {len(records)} pairs are robust at {epsilon}. APGD takes {taken} more, "
        f"which is {100 * taken / len(records):.1f} points."
    )


def fmn(paths, test, pairs, epsilon):
    """The objectives take turns on the examples."""
    import foolbox

    classifiers, examples = one_of_each(paths), test[:pairs].loaded()
    heads, device = torch.arange(len(examples)) % len(classifiers), classifiers.backbone.device
    wanted = [Wanted(classifiers.names[head], row) for row, head in enumerate(heads)]
    x, y = raw_inputs(examples).to(device), torch.tensor(examples.labels, device=device)
    model = foolbox.PyTorchModel(Logits(classifiers, x, heads).eval(), (0, 1), device)
    peers = {"linf": foolbox.attacks.LInfFMNAttack, "l2": foolbox.attacks.L2FMNAttack}
    for norm, peer in peers.items():
        attack = Distance(norm=norm)
        results = dict(judged(norm, attack, classifiers, examples, wanted))
        ours = np.array([results[row]["distance"][0] for row in range(len(wanted))])
        assert all(results[row]["prediction"] != label for row, label in enumerate(examples.labels))
        right, steps = ~np.isnan(ours), math.ceil(passes(attack.steps, attack.targets, False))
        print(f"{norm}, {right.sum()} pairs, {steps} passes: ours {ours[right].mean():.5f}")
        for size in FMN_STEPS[norm]:
            _, moved, fooled = peer(steps=steps, max_stepsize=size)(model, x, y, epsilons=None)
            theirs = (moved - x).flatten(1).norm(ORDERS[norm], dim=1).cpu().numpy()
            both = right & fooled.cpu().numpy()
            ratio, failures = theirs[both].mean() / ours[both].mean(), (right & ~both).sum()
            print(
                f"  Foolbox at step {size}: {ratio:.3f} times ours, {failures} failures", flush=True
            )


def words(paths, test, pairs, epsilon):
    classifiers = one_of_each(paths)
    examples, shared = test[: pairs // len(classifiers)], {"examples": "all", "heads": "all"}
    for norm, peer in (("edits", DeepWordBug(**shared)), ("synonyms", Pwws(**shared))):
        ours = Distance(norm=norm, cap=MOST_CHANGES, **shared)
        found = [distances(a, classifiers, examples).clip(upper=MOST_CHANGES) for a in (ours, peer)]
        means = f"ours {found[0].mean():.2f}, {type(peer).__name__} {found[1].mean():.2f}"
        print(f"{norm}, {len(found[0])} pairs: {means}")


def neighbours(text):
    splits = [(text[:place], text[place:]) for place in range(len(text) + 1)]
    changed = (a + c + rest for a, b in splits for c in ("", *ALPHABET) for rest in (b, b[1:]))
    return list(dict.fromkeys(changed))


@torch.no_grad()
def leads(classifiers, head, label, texts):
    """The best wrong class's, for each distinct sequence of tokens, with a text that has it."""
    distinct = dict(zip(classifiers.backbone.tokenize(texts), texts, strict=True))
    features = classifiers.backbone.encode(list(distinct))
    logits = classifiers.head(classifiers.names.index(head))(features)[0].cpu().numpy()
    return pd.Series(np.delete(logits, label, 1).max(1) - logits[:, label], distinct.values())


def exhaustive(paths, test, pairs, epsilon):
    """Every single edit is tried. Where we need three or more, so is every second edit after each
    of the best first ones. Those that stay open count as misses in the second figure."""
    classifiers = one_of_each(paths)
    part = test[: pairs // len(classifiers)]
    texts = np.array([text[:SHORT_CHARACTERS].rpartition(" ")[0] for text in part.values], object)
    examples = Examples(part.ids, part.labels, texts)
    ours, fewest = distances(Distance(norm="edits", examples="all"), classifiers, examples), []
    for (head, example), count in ours.items():
        (text,), (label,) = (one := rows_of(examples, [example])).values, one.labels
        first = leads(classifiers, head, label, neighbours(text)) if count > 1 else pd.Series([1])
        best = first.nlargest(FIRST_EDITS).index
        if first.max() > 0:
            fewest.append(1)
        elif count == 2 or any(
            leads(classifiers, head, label, neighbours(t)).max() > 0 for t in best
        ):
            fewest.append(2)
        else:
            fewest.append(3)
    fewest, matches = np.array(fewest), ours.to_numpy() == fewest
    near = fewest <= 2
    print(
        f"Of {len(ours)} pairs, {(fewest == 1).sum()} take one edit and {(fewest == 2).sum()} two. "
        f"We match {matches[near].mean():.1%} of those, and {(matches & near).mean():.1%} of all."
    )


if __name__ == "__main__":
    checks = {check.__name__: check for check in (apgd, fmn, words, exhaustive)}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("check", choices=checks)
    parser.add_argument("task")
    parser.add_argument("--project", type=Path, default=Path())
    parser.add_argument("--pairs", type=int, default=160, help="of head and example")
    parser.add_argument("--epsilon", type=float, default=0.008)
    given = parser.parse_args()
    layout = Layout(given.task, given.project)
    checks[given.check](
        layout, Dataset.load(layout.splits).splits["test"], given.pairs, given.epsilon
    )
