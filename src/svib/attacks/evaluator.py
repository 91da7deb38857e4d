"""Runs any attack, checks its budget and re-scores what it proposes."""

from collections.abc import Collection
from importlib import import_module
from typing import Any, cast

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray
from torch import Tensor

from svib.attacks.base import Assignment, Attack, Budget, Proposal
from svib.attacks.sheet import Sheet
from svib.attacks.text.words import share_changed
from svib.backbones.base import Backbone, Inputs, raw_inputs
from svib.classifier import Panel
from svib.config.attacks import AttackConfig, ImageAttackConfig
from svib.data.examples import Examples
from svib.errors import UserError
from svib.progress import progress
from svib.records import with_rounding

# Imported on use: the libraries take seconds to load and may not be installed.
ATTACKS = {
    "fgs": "svib.attacks.image.gradient",
    "pgd": "svib.attacks.image.gradient",
    "autoattack": "svib.attacks.image.autoattack",
    "cw": "svib.attacks.image.cw",
    "torchattacks": "svib.attacks.image.library",
    "deepwordbug": "svib.attacks.text.deepwordbug",
    "pwws": "svib.attacks.text.pwws",
    "textattack": "svib.attacks.text.library",
}
TRANSFERRED = ("distance", "text", "words_changed")


def attack_module(config: AttackConfig) -> Attack:
    return cast(Attack, import_module(ATTACKS[config.kind]))


def attacked_examples(config: AttackConfig, split: Examples) -> Examples:
    """The start of the split, which is a seeded, stratified sample of it. A targeted attack
    leaves out the target's own class."""
    return split[np.flatnonzero(split.labels != config.target_class())[: config.examples]]


def evaluate(
    name: str,
    config: AttackConfig,
    panel: Panel,
    split: Examples,
    label: str,
    sources: Collection[str] = (),
) -> pd.DataFrame:
    """A record for each variant, head and example. `label` heads the progress bar.

    An example that a head gets wrong to begin with is recorded without being attacked. What an
    untargeted attack proposes for the heads in `sources` is also tried on every other head.
    """
    attack = attack_module(config)
    budgets = attack.budgets(config)
    examples = attacked_examples(config, split)
    clean, labels = raw_inputs(examples), torch.tensor(examples.labels)
    clean_prediction = panel.judge(_features(panel.backbone, clean), examples.ids)
    todo = clean_prediction == labels
    transfers = config.target_class() is None
    is_source = torch.tensor([transfers and head in sources for head in panel.names])
    direct, transferred = (
        Sheet(len(budgets), panel.names, examples, clean_prediction.numpy()) for _ in range(2)
    )

    with progress(label, int(todo.sum())) as advance:
        work: Assignment[Any] = Assignment(cast(Any, clean), labels, todo, is_source, advance)
        for proposal in attack.propose(config, panel, work):
            variant, heads, rows = proposal.variant, proposal.heads.numpy(), proposal.rows.numpy()
            attacked = examples[rows]
            found = _describe(proposal, attacked, config)
            found["distance"] = _checked(name, budgets[variant], attacked, proposal)
            features = _features(panel.backbone, proposal.inputs)
            prediction = panel.judge(features, attacked.ids, proposal.heads).numpy()
            found["pixels"][prediction == attacked.labels] = None
            direct.write(variant, heads, rows, prediction=prediction, **found)
            if len(sent := np.flatnonzero(is_source[heads])):
                elsewhere = panel.judge(features[sent], attacked.ids[sent]).numpy()
                elsewhere[heads[sent], np.arange(len(sent))] = attacked.labels[sent]  # Not itself.
                for i, predictions in zip(sent, elsewhere.T, strict=True):
                    what = {key: found[key][i] for key in TRANSFERRED if key in found}
                    what["source"] = panel.names[heads[i]]
                    transferred.write_new_errors(variant, rows[i], predictions, **what)
    # An example that an attack skipped would pass for a robust one.
    if (direct.proposed() != todo.numpy()).any():
        raise RuntimeError(f"{name} did not propose exactly the examples that it was assigned")

    variants = config.variants(name)
    records = direct.table(variants, budgets).assign(
        family=name, access=config.access, from_paper=config.from_paper
    )
    if is_source.any():
        more = transferred.table([f"{variant}_transfer" for variant in variants], budgets)
        more = more.assign(family=f"{name}_transfer", access="transfer", from_paper=False)
        records = pd.concat([records, more], ignore_index=True)
    return records.assign(target=pd.array([config.target_class()] * len(records), "Int64"))


def _describe(proposal: Proposal[Any], attacked: Examples, config: AttackConfig) -> dict[str, Any]:
    """The columns that come from the proposal alone, with a value for each of its inputs."""
    found: dict[str, Any] = {"pixels": np.full(len(attacked), None)}
    if isinstance(config, ImageAttackConfig):
        for i in np.flatnonzero(proposal.rows < config.keep):
            found["pixels"][i] = proposal.inputs[i].cpu().numpy().copy()
    if proposal.queries is not None:
        found["queries"] = proposal.queries
    if proposal.clean_gradient is not None:
        found["clean_gradient"] = proposal.clean_gradient.numpy()
    if attacked.is_text:
        found["text"] = np.array(proposal.inputs, object)
        found["words_changed"] = list(map(share_changed, attacked.values, proposal.inputs))
    return found


@torch.no_grad()
def _features(backbone: Backbone, inputs: Inputs) -> Tensor:
    size = backbone.batch_size
    return torch.cat([backbone(inputs[i : i + size]) for i in range(0, len(inputs), size)])


def _checked(
    name: str, budget: Budget, examples: Examples, proposal: Proposal[Any]
) -> NDArray[Any]:
    """The proposal's distances. To drop one that is over budget would flatter the head, and to
    keep it would flatter the attack, so the run stops."""
    distance = budget.distance(raw_inputs(examples), proposal.inputs)
    within = distance <= with_rounding(budget.limit)
    if not distance.isfinite().all():
        problem = "an input that its threat model does not allow"
    elif not within.all():
        problem = f"an input at distance {distance.max():.6g}, over its budget of {budget.limit:g}"
    else:
        return distance.numpy()
    raise UserError(f"the attack {name} proposed {problem}; change its options in params.yaml")
