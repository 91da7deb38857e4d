"""Runs any attack, checks its budget and re-scores what it proposes."""

from importlib import import_module
from typing import Any, cast

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from svib.attacks.base import Assignment, Attack, Budget, Proposal
from svib.backbones.base import Backbone, Inputs, raw_inputs
from svib.classifier import Panel
from svib.config.attacks import AttackConfig
from svib.data.examples import Examples
from svib.errors import UserError
from svib.progress import progress

# Imported on use: the libraries take seconds to load and may not be installed.
ATTACKS = {
    "fgs": "svib.attacks.image.fgs",
    "cw": "svib.attacks.image.cw",
    "torchattacks": "svib.attacks.image.library",
    "deepwordbug": "svib.attacks.text.deepwordbug",
    "pwws": "svib.attacks.text.pwws",
    "textattack": "svib.attacks.text.library",
}
RELATIVE_ROUNDING = 1e-5
ABSOLUTE_ROUNDING = 1e-6


def attack_module(config: AttackConfig) -> Attack:
    return cast(Attack, import_module(ATTACKS[config.kind]))


def attacked_examples(config: AttackConfig, split: Examples) -> Examples:
    """The start of the split, which is a seeded, stratified sample of it. A targeted attack
    leaves out the target's own class."""
    return split[np.flatnonzero(split.labels != config.target_class())[: config.examples]]


def evaluate(
    name: str, config: AttackConfig, panel: Panel, split: Examples, label: str
) -> pd.DataFrame:
    """A record for each variant, head and example. `label` heads the progress bar.

    An example that a head gets wrong to begin with is recorded without being attacked.
    """
    attack, variants = attack_module(config), config.variants(name)
    budgets = attack.budgets(config)
    examples = attacked_examples(config, split)
    clean, labels = raw_inputs(examples), torch.tensor(examples.labels)
    clean_prediction = panel.logits(_features(panel.backbone, clean)).argmax(-1).cpu()
    todo = clean_prediction == labels

    shape = (len(variants), *todo.shape)
    prediction = np.broadcast_to(clean_prediction.numpy(), shape).copy()
    distance, queries = np.full(shape, np.nan), np.full(shape, np.nan)
    text = np.full(shape, None, object)
    with progress(label, int(todo.sum())) as advance:
        work: Assignment[Any] = Assignment(cast(Any, clean), labels, todo, advance)
        for proposal in attack.propose(config, panel, work):
            at = (proposal.variant, proposal.heads.numpy(), proposal.rows.numpy())
            distance[at] = _checked(name, budgets[proposal.variant], examples, proposal).numpy()
            logits = panel.paired_logits(_features(panel.backbone, proposal.inputs), proposal.heads)
            prediction[at] = logits.argmax(-1).cpu().numpy()
            if proposal.queries is not None:
                queries[at] = proposal.queries
            if examples.is_text:
                text[at] = np.array(proposal.inputs, object)
    # An example that an attack skipped would pass for a robust one.
    if (np.isnan(distance) == todo.numpy()).any():
        raise RuntimeError(f"{name} did not propose exactly the examples that it was assigned")

    variant, head, row = np.indices(shape).reshape(3, -1)
    return pd.DataFrame(
        {
            "attack": np.array(variants)[variant],
            "head": np.array(panel.names)[head],
            "example": examples.ids[row],
            "label": examples.labels[row],
            "target": pd.array([config.target_class()] * len(row), "Int64"),
            "clean_prediction": clean_prediction.numpy()[head, row],
            "prediction": prediction.ravel(),
            "distance": distance.ravel(),
            "queries": pd.array(queries.ravel(), "Int64"),
            "text": pd.array(text.ravel(), "string"),
        }
    )


@torch.no_grad()
def _features(backbone: Backbone, inputs: Inputs) -> Tensor:
    size = backbone.batch_size
    return torch.cat([backbone(inputs[i : i + size]) for i in range(0, len(inputs), size)])


def _checked(name: str, budget: Budget, examples: Examples, proposal: Proposal[Any]) -> Tensor:
    """The proposal's distances. To drop one that is over budget would flatter the head, and to
    keep it would flatter the attack, so the run stops."""
    distance = budget.distance(raw_inputs(examples[proposal.rows.numpy()]), proposal.inputs)
    within = distance <= budget.limit * (1 + RELATIVE_ROUNDING) + ABSOLUTE_ROUNDING
    if not distance.isfinite().all():
        problem = "an input that its threat model does not allow"
    elif not within.all():
        problem = f"an input at distance {distance.max():.6g}, over its budget of {budget.limit:g}"
    else:
        return distance
    raise UserError(f"the attack {name} proposed {problem}; change its options in params.yaml")
