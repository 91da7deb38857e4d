"""Training a grid and attacking it in memory, without a project."""

from collections.abc import Callable, Mapping, Sequence
from copy import copy
from typing import Any

import pandas as pd
import torch
from torch import Tensor, nn

from svib.api.findings import findings_of
from svib.api.inputs import AttackCall, FindingsCall, TrainCall, as_backbone, as_examples, white_in
from svib.attacks.in_memory import evaluate
from svib.core.errors import UserError
from svib.core.section import choices, validated
from svib.data.decoding import CropSettings
from svib.data.examples import Examples
from svib.models.backbones.base import Backbone, features_of
from svib.models.bank import Bank, Weights
from svib.models.classifier import Classifier, Classifiers
from svib.numerics.devices import resolve_device
from svib.numerics.precision import computing_in
from svib.objectives.index import index_of, index_rows
from svib.training.loop import TrainingSet, train_grid

Functions = Mapping[str, Callable[..., Any]]
FORMS = {
    "text": "a list of strings, or of pairs of them",
    "features": "an array [examples, width]",
    "image": "an array of images, as uint8 or from 0 to 1",
}
FIRST_LAYERS = ("hidden0", "mean", "classifier")


class Heads:
    """Trained heads on one frozen backbone.

    `table` has a row for each, by name, with its objective, knobs and seed. One that diverged is
    marked `failed` there, and takes no part in the rest.
    """

    def __init__(
        self,
        backbone: Backbone,
        weights: Mapping[str, Weights],
        index: pd.DataFrame,
        inputs: str,
        cropping: CropSettings | None = None,
        white: int | None = None,
    ) -> None:
        self.table = index.set_index("head")
        self._backbone, self._weights, self._inputs = backbone, dict(weights), inputs
        self._cropping, self._white = cropping, white

    def only(self, names: str | Sequence[str]) -> "Heads":
        """The heads with these names."""
        names = [names] if isinstance(names, str) else list(names)
        for name in names or ["nothing"]:
            if name not in self._weights:
                raise UserError(f"no trained head is named {name}; {choices(name, self._weights)}")
        fewer = copy(self)
        fewer.table, fewer._weights = self.table.loc[names], {n: self._weights[n] for n in names}
        return fewer

    def classifier(self, name: str) -> Classifier:
        """One head with the backbone, as a module that gives logits."""
        head = Bank.stack([self.only(name)._weights[name]])
        return Classifier(self._backbone, head.to(self._backbone.device))

    def predict(self, inputs: Any) -> pd.DataFrame:
        """Each head's predicted class, as [examples, heads]."""
        return self._predicted(self._examples(inputs))

    def _predicted(self, examples: Examples) -> pd.DataFrame:
        classifiers = Classifiers(self._backbone, self._weights)
        with computing_in("float32"):
            parts = [
                classifiers.predict(features_of(self._backbone, batch), batch.ids)
                for batch in examples.batches(self._backbone.batch_size)
            ]
        return pd.DataFrame(torch.cat(parts, 1).T.numpy(), columns=classifiers.names)

    def accuracy(self, inputs: Any, labels: Any) -> pd.Series:
        """By head."""
        examples = self._examples(inputs, labels)
        right = self._predicted(examples).eq(examples.labels, axis=0)
        return right.mean().rename("accuracy").rename_axis("head")

    def attack(
        self,
        inputs: Any,
        labels: Any,
        attacks: Mapping[str, Mapping[str, Any]],
        *,
        plugins: Functions | None = None,
    ) -> pd.DataFrame:
        """A record for each attack, head and example. `robust` says whether the head had the
        example right, and kept it. It is missing for a text that the attack could not change.

        `attacks` is a task's section of that name, where `examples` may be left out and `heads`
        is. `plugins` gives the functions of your own attacks by name.
        """
        classifiers = Classifiers(self._backbone, self._weights)
        examples = self._labelled(inputs, labels, classifiers.classes)
        given = {"inputs": self._inputs, "classes": classifiers.classes, "attacks": attacks}
        call = validated(AttackCall, given, plugins)
        mle = (
            list(self.table.index[self.table["objective"] == "mle"]) if len(classifiers) > 1 else []
        )
        with computing_in("float32"), torch.enable_grad():
            parts = [evaluate(n, c, classifiers, examples, n, mle) for n, c in call.attacks.items()]
        records = pd.concat(parts, ignore_index=True)
        right = records[["clean_prediction", "prediction"]].eq(records["label"], axis=0)
        robust, changeable = right.all(axis=1), records["changeable"]
        return records.assign(
            robust=robust if changeable.all() else robust.astype("boolean").where(changeable)
        )

    def findings(
        self,
        inputs: Any,
        labels: Any,
        attacks: Mapping[str, Mapping[str, Any]] | None = None,
        *,
        comparisons: Mapping[str, Any] | None = None,
        validation: tuple[Any, Any] | None = None,
        plugins: Functions | None = None,
    ) -> pd.DataFrame:
        """A row of `findings.json` for each pair of objectives and measure, on these test inputs.

        Each objective must have one setting, and seeds that did not select it. `attacks` and
        `comparisons` are a task's sections. `validation`, inputs and labels, sets an `auto` cap.
        """
        index = self.table[self.table.index.isin(self._weights)].dropna(subset="seed").reset_index()
        for objective, settings in index.groupby("objective")["setting"]:
            if settings.nunique() > 1:
                raise UserError(
                    f"{objective} has {settings.nunique()} settings; choose one on validation "
                    "data, and train it with other seeds for the test"
                )
        weights = {head: self._weights[head] for head in index["head"]}
        classifiers, splits = Classifiers(self._backbone, weights), {}
        for name, given in {"test": (inputs, labels), "val": validation}.items():
            if given is not None:
                splits[name] = self._labelled(given[0], given[1], classifiers.classes)
        call = {"inputs": self._inputs, "classes": classifiers.classes, "attacks": attacks or {}}
        call |= {"objectives": list(index["objective"].unique()), "comparisons": comparisons or {}}
        checked = validated(FindingsCall, {k: v for k, v in call.items() if v != {}}, plugins)
        with computing_in("float32"), torch.enable_grad():
            return findings_of(classifiers, index, splits, checked.attacks, checked.comparisons)

    def _labelled(self, inputs: Any, labels: Any, classes: int) -> Examples:
        if (examples := self._examples(inputs, labels)).labels.max() >= classes:
            raise UserError(f"labels should be classes from 0 to {classes - 1}")
        return examples

    def _examples(self, inputs: Any, labels: Any = None) -> Examples:
        examples = as_examples(inputs, labels, self._cropping, self._white)
        if examples.inputs != self._inputs:
            raise UserError(
                f"these heads cannot read {examples.inputs}; pass {FORMS[self._inputs]}"
            )
        first = next(iter(self._weights.values()))
        width = next(len(first[f"{n}_weight"]) for n in FIRST_LAYERS if f"{n}_weight" in first)
        if (found := features_of(self._backbone, examples[:1]).shape[1]) != width:
            raise UserError(
                f"these heads read {width} features, and these inputs give {found}; pass inputs "
                "like those of training"
            )
        return examples


def train_heads(
    inputs: Any,
    labels: Any,
    grid: Mapping[str, Any],
    *,
    train: Mapping[str, Any],
    head: Mapping[str, Any] | None = None,
    backbone: str | Mapping[str, Any] | nn.Module | None = None,
    plugins: Mapping[str, Callable[..., Tensor]] | None = None,
    device: str = "auto",
) -> Heads:
    """Train every head of `grid`. It, `train` and `head` are a task's sections of those names.

    `inputs` are features [examples, width], or else images or strings for `backbone`, which is a
    model's name, a task's section of that name, or a module. `labels` count from 0. `plugins`
    gives the functions of your own objectives by name.
    """
    given = {"grid": grid, "train": train, "head": head or {}, "device": device}
    call = validated(TrainCall, given, plugins)
    white, place = white_in(inputs), resolve_device(call.device, "device")
    examples = as_examples(inputs, labels, white=white)
    if len(set(examples.labels)) < 2:
        raise UserError("the labels have only one class; add another")
    frozen = as_backbone(backbone, examples).to(place).freeze()
    with computing_in("float32"):
        features = features_of(frozen, examples)
    codes = torch.tensor(examples.labels, device=features.device)
    data, specs = TrainingSet(features, codes, int(codes.max()) + 1), call.grid.heads()
    with torch.enable_grad():
        trained = {spec.name: w for spec, w in train_grid(specs, data, call.head, call.train)}
    finite = {spec.name: weights for spec in specs if (weights := trained[spec.name])}
    if not finite:
        raise UserError("train.lr: every head diverged; lower it")
    index = index_of(index_rows(specs, trained.keys() - finite.keys()))
    return Heads(frozen, finite, index, examples.inputs, white=white)
