"""What the cases of attacks share: trained heads, our side, and the comparison."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from svib.attacks.base import Attack
from svib.attacks.in_memory import evaluate
from svib.bench.case import ALONE, WARM_UP, Agreement, Case, Lap, Side
from svib.bench.models import DEFAULT_GRID, spread, train_heads
from svib.bench.plain import PlainHead
from svib.bench.stock import open_stock
from svib.core.errors import UserError
from svib.data.examples import Examples
from svib.models.backbones.base import Backbone, encode, raw_inputs
from svib.models.backbones.config import BackboneConfig
from svib.models.backbones.loading import open_pretrained
from svib.models.classifier import Classifiers
from svib.models.stored import load_head
from svib.training.config import HeadConfig

# Rounding, or a tie that it breaks, can turn the odd pair.
MOST_TURNED = 0.1
# Examples set aside for each one that is timed, since some are passed over.
SPARE = 2

Attacker = Callable[[Examples], pd.DataFrame]
"""Attacks one head. It gives a row for each variant and example in turn, with the `prediction`,
and where they apply the `distance` and the `text`."""


class AttackCase(Case):
    attack: Attack

    def set_up(
        self, backbone: BackboneConfig, examples: Examples, train: Examples, shape: HeadConfig
    ) -> None:
        self.backbone = backbone
        self.inputs = examples.inputs
        self.names = [head.name for head in spread(DEFAULT_GRID, self.size.heads)]
        self.folder = self.settings.scratch / f"{self.inputs}-heads"
        frozen = self._frozen()
        if not self.folder.exists():
            train_heads(self.folder, frozen, train, shape)
        predicted = self._classifiers(frozen, self.names).predict(
            encode(frozen, raw_inputs(examples)), examples.ids
        )
        right = predicted.numpy() == examples.labels
        # Neither side would do anything with the others.
        wanted = right.any(0) & (examples.labels != self.attack.target_class())
        self.examples, self.right = examples[wanted], right[:, wanted]
        if len(self.examples) < self.size.examples * (self.settings.rounds + 1):
            raise UserError(
                f"{self.name}: the heads have too few examples right; "
                "give more to train on, or a model that suits them"
            )

    def attacker(self, stock: Any, head: PlainHead) -> Attacker:
        raise NotImplementedError

    def watch(self, backbone: Any) -> Callable[[Examples], float]:
        """Start noting what `backbone` is asked. The result times that work alone, and forgets."""
        raise NotImplementedError

    def ours(self) -> Side:
        backbone = self._frozen()
        attack = self.attack.model_copy(update={"precision": self.settings.precision})
        floor = self.watch(backbone)

        def lap(round: int) -> Lap:
            heads = self.peer_heads(round) if round == WARM_UP else range(len(self.names))
            examples = self._examples(round)
            classifiers = self._classifiers(backbone, [self.names[h] for h in heads])
            return Lap(
                lambda: _records(attack, classifiers, examples), floor=lambda: floor(examples)
            )

        return lap

    def peer(self, name: str) -> Side:
        stock = open_stock(self.inputs, self.backbone, self.device)

        def attacker(head: str) -> Attacker:
            if name == ALONE:
                classifiers = self._classifiers(stock, [head])
                return lambda examples: _records(self.attack, classifiers, examples)
            plain = PlainHead(load_head(self.folder, head)).to(self.device)
            return self.attacker(stock, plain.requires_grad_(False).eval())

        def lap(round: int) -> Lap:
            examples, heads = self._examples(round), self.peer_heads(round)
            attackers = {self.names[head]: attacker(self.names[head]) for head in heads}

            def run() -> pd.DataFrame:
                return pd.concat(run(examples).assign(head=h) for h, run in attackers.items())

            # By the attacks to make, since a head is not attacked where it is wrong.
            right = self.right[:, self.rows(round)]
            return Lap(run, scale=float(right.sum() / right[heads].sum()))

        return lap

    def compare(self, ours: list[pd.DataFrame], theirs: list[pd.DataFrame]) -> Agreement:
        matched = [
            mine[mine["head"] == head]
            for mine, other in zip(ours, theirs, strict=True)
            for head in other["head"].unique()
        ]
        mine, other = (pd.concat(tables, ignore_index=True) for tables in (matched, theirs))
        attacked = mine["clean_prediction"] == mine["label"]
        # Against ourselves, "at least as strong" would be a toss of a coin.
        judge = AttackCase.judge if self.peers == (ALONE,) else type(self).judge
        return judge(self, mine[attacked], other[attacked])

    def judge(self, ours: pd.DataFrame, theirs: pd.DataFrame) -> Agreement:
        """Of the same pairs of head and example, which were right when clean."""
        mine, other = (side["prediction"] == ours["label"] for side in (ours, theirs))
        detail = f"the same outcome in {(mine == other).sum()} of {len(mine)} attacks"
        return Agreement(bool((mine != other).mean() <= MOST_TURNED), detail)

    def peer_heads(self, round: int) -> list[int]:
        """Each gives way to the next one that has an example right."""
        busy = np.flatnonzero(self.right[:, self.rows(round)].any(1))
        places = np.searchsorted(busy, super().peer_heads(round)) % len(busy)
        return sorted(set(map(int, busy[places])))

    def _frozen(self) -> Backbone:
        return open_pretrained(self.inputs, self.backbone).to(self.device).freeze()

    def _examples(self, round: int) -> Examples:
        return self.examples[self.rows(round)]

    def _classifiers(self, backbone: Backbone, names: list[str]) -> Classifiers:
        return Classifiers(backbone, {name: load_head(self.folder, name) for name in names})


def _records(attack: Attack, classifiers: Classifiers, examples: Examples) -> pd.DataFrame:
    return evaluate("attack", attack, classifiers, examples, "attack").drop(columns="pixels")
