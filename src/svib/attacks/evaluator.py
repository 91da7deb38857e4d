"""Runs any attack, checks its budget and re-scores what it proposes."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import Any, cast

import numpy as np
import torch
from numpy.typing import NDArray

from svib.attacks.base import Attack, ImageAttack
from svib.attacks.budgets import Budget
from svib.attacks.proposals import Assignment, Proposal
from svib.attacks.results import AttackCheckpoint, Result, ResultGrid
from svib.attacks.text.words import share_changed
from svib.attacks.view import View
from svib.core.errors import UserError
from svib.core.progress import progress
from svib.core.records import with_rounding
from svib.data.examples import Examples, by_turns
from svib.data.pairs import in_lines
from svib.models.backbones.base import encode, raw_inputs
from svib.models.classifier import Classifiers
from svib.numerics.precision import computing_in
from svib.store.checkpoints import Checkpoints


def attacked_rows(attack: Attack, split: Examples) -> NDArray[Any]:
    """The first examples of each class by turns, since robustness weighs classes equally. A
    targeted attack leaves out the target's own class."""
    rows = np.flatnonzero(split.labels != attack.target_class())
    if attack.examples == "all" or attack.examples >= len(rows):
        return rows
    return rows[by_turns(split.labels[rows])[: attack.examples]]


def attack_heads(
    name: str,
    attack: Attack,
    classifiers: Classifiers,
    examples: Examples,
    label: str,
    sources: Collection[str] = (),
    checkpoints: Checkpoints | None = None,
) -> list[dict[str, Result]]:
    """For each variant of the attack, each head's result. `label` heads the progress bar.

    An example that a head gets wrong to begin with is recorded without being attacked. The heads
    in `sources` keep the features of their proposals, for `transfer`.
    """
    budgets, view = attack.budgets(), View(attack, classifiers, examples.loaded())
    classifiers, examples = view.classifiers, view.examples
    clean, labels = raw_inputs(examples), torch.tensor(examples.labels)

    def features_of(rows: Any, inputs: Any) -> torch.Tensor:
        return encode(classifiers.backbone, view.whole(rows, inputs))

    grid = ResultGrid(
        budgets, classifiers.predict(features_of(range(len(clean)), clean), examples.ids).numpy()
    )
    checkpoint = AttackCheckpoint(checkpoints or Checkpoints(), grid, classifiers.names)
    right = torch.from_numpy(grid.clean_prediction()) == labels
    is_source = torch.tensor([head in sources for head in classifiers.names])

    def todo() -> torch.Tensor:
        return right & ~torch.from_numpy(grid.proposed().all(0))

    def record(proposal: Proposal[Any], precision: str) -> None:
        variant, heads, rows = proposal.variant, proposal.heads.numpy(), proposal.rows.numpy()
        attacked = examples[rows]
        found = describe(proposal, attacked, attack.keep if isinstance(attack, ImageAttack) else 0)
        found["distance"] = checked(name, budgets[variant], attacked, proposal)
        features = features_of(rows, proposal.inputs)
        found["pixels"] = view.restored(found["pixels"])
        prediction = found["prediction"] = classifiers.predict(
            features, attacked.ids, proposal.heads
        ).numpy()
        found["pixels"][prediction == attacked.labels] = None
        found["features"] = np.full(len(rows), None)
        for i in np.flatnonzero(is_source[heads]):
            found["features"][i] = features[i].cpu().numpy().copy()
        kept = grid.lacks(variant, heads, rows)
        if precision != "float32" and attack.access != "one_step":
            whole = replace(proposal, inputs=view.whole(rows, proposal.inputs))
            kept &= ~_stopped_short(attack, classifiers, whole, attacked, prediction, precision)
        grid.write(variant, heads[kept], rows[kept], **{k: v[kept] for k, v in found.items()})

    with progress(label, int(right.sum())) as advance:
        advance(int((right & ~todo()).sum()))
        # What lower precision leaves open is attacked again in float32.
        for precision in dict.fromkeys([attack.precision, "float32"]):
            work: Assignment[Any] = Assignment(
                cast(Any, clean),
                labels,
                todo(),
                is_source,
                advance,
                checkpoint.held,
                checkpoint.tick,
                view.pairs,
                attack.side,
            )
            for proposal in each_in(precision, attack.propose(classifiers, work)):
                record(proposal, precision)
                checkpoint.tick()
    # An example that an attack skipped would pass for a robust one.
    if (grid.proposed() != right.numpy()).any():
        raise RuntimeError(f"{name} did not propose exactly the examples that it was assigned")
    changeable = attack.changeable(classifiers, clean)
    further = {} if changeable is None else {"changeable": np.array(changeable)}
    return [
        {
            head: grid.result(variant, place) | further
            for place, head in enumerate(classifiers.names)
        }
        for variant in range(len(budgets))
    ]


def each_in[Item](precision: str, proposals: Iterator[Item]) -> Iterator[Item]:
    """Only the attack computes in `precision`, and not the judge who runs in between."""
    while True:
        with computing_in(precision):
            proposal = next(proposals, None)
        if proposal is None:
            return
        yield proposal


def _stopped_short(
    attack: Attack,
    classifiers: Classifiers,
    proposal: Proposal[Any],
    attacked: Examples,
    prediction: NDArray[Any],
    precision: str,
) -> NDArray[np.bool_]:
    """Proposals that succeed in `precision` alone. Their heads would pass for robust."""

    def succeeds(classes: NDArray[Any]) -> NDArray[np.bool_]:
        target = attack.target_class()
        return np.asarray(classes != attacked.labels if target is None else classes == target)

    if (real := succeeds(prediction)).all():
        return ~real
    with computing_in(precision):
        features = encode(classifiers.backbone, proposal.inputs)
        return ~real & succeeds(classifiers.predict(features, attacked.ids, proposal.heads).numpy())


def describe(proposal: Proposal[Any], attacked: Examples, keep: int) -> dict[str, Any]:
    """The columns that come from the proposal alone, with a value for each of its inputs. It has
    the pixels of the first `keep` examples."""
    found: dict[str, Any] = {"pixels": np.full(len(attacked), None)}
    if not attacked.is_text:
        for i in np.flatnonzero(proposal.rows < keep):
            found["pixels"][i] = proposal.inputs[i].cpu().numpy().copy()
    if proposal.queries is not None:
        found["queries"] = np.array(proposal.queries)
    if proposal.clean_gradient is not None:
        found["clean_gradient"] = proposal.clean_gradient.numpy()
    if attacked.is_text:
        found["text"] = np.array([*map(in_lines, proposal.inputs)], object)
        found["words_changed"] = np.array([*map(share_changed, attacked.values, proposal.inputs)])
    return found


def checked(name: str, budget: Budget, examples: Examples, proposal: Proposal[Any]) -> NDArray[Any]:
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
    raise UserError(
        f"the attack {name} proposed {problem}; mend its options, or its code if it is yours"
    )
