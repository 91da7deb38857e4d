"""FGS and PGD against torchattacks, and CW against Foolbox."""

from collections import Counter
from collections.abc import Callable, Iterator
from importlib import import_module
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn

from svib.attacks.image.cw import CarliniWagner
from svib.attacks.image.fgs import Fgs
from svib.attacks.image.pgd import Pgd
from svib.bench import inputs
from svib.bench.attacks import SPARE, AttackCase, Attacker
from svib.bench.case import Agreement, Settings, library_or_stand_in
from svib.bench.catalogue import CASES, Size
from svib.bench.models import image_model, image_size
from svib.bench.plain import PlainHead
from svib.data.examples import Examples
from svib.models.backbones.base import raw_inputs
from svib.models.backbones.config import BackboneConfig
from svib.numerics.devices import timed
from svib.numerics.precision import computing_in
from svib.training.config import HeadConfig

HEAD_IMAGES, QUICK_SIZE = 300, 75
HEAD = HeadConfig(hidden=(128,), latent=64)
# Many photographs withstand the first, and hardly any the second.
EPSILONS = (0.25 / 255, 4 / 255)
CW_TARGET, CW_SEARCHES = 0, 3
# The peers' better settings in benchmarks/strength.py.
PGD_STEP_SHARE, FOOLBOX_STEP, FOOLBOX_C = 0.5, 0.002, 1
CW_SLACK = 1.05


class ImageCase(AttackCase):
    attack: Any
    library: str

    def __init__(self, name: str, size: Size, settings: Settings) -> None:
        super().__init__(name, size, settings)
        self.attack, self.peers = self.configure(), library_or_stand_in(self.library)
        side = QUICK_SIZE if settings.quick else image_size(settings)
        # The same number for every case, since they share the heads.
        most = max(CASES[case].size(settings).examples for case in ("fgs", "pgd", "cw"))
        files = inputs.parted(
            inputs.image_paths(settings), most * (settings.rounds + 1) * SPARE, HEAD_IMAGES
        )
        examples, train = (inputs.cropped(part, side).loaded() for part in files)
        backbone = BackboneConfig(model=image_model(settings, train), size=side)
        self.set_up(backbone, examples, train, HEAD)
        self.work = f"{size.examples} images, {settings.image_model or 'InceptionV3'} at {side} px"

    def configure(self) -> Any:
        raise NotImplementedError

    def propose(self, model: nn.Module, pixels: Tensor, labels: Tensor) -> Iterator[Tensor]:
        """The library's images for each variant."""
        raise NotImplementedError

    def attacker(self, stock: Any, head: PlainHead) -> Attacker:
        model = nn.Sequential(stock, head).eval()
        # In float32, torchattacks loses the gradient of the examples that a head is sure of.
        model.register_forward_hook(lambda module, inputs, logits: logits.double())

        def attack(examples: Examples) -> pd.DataFrame:
            clean = torch.as_tensor(raw_inputs(examples), device=self.device)
            labels = torch.tensor(examples.labels, device=self.device)
            with torch.no_grad():
                predicted = model(clean).argmax(1)
            right, tables = predicted == labels, []
            proposals = self.propose(model, clean[right], labels[right])
            for _ in self.attack.variants(""):
                pixels, prediction = clean.clone(), predicted.clone()
                if right.any():
                    pixels[right] = next(proposals)
                    with torch.no_grad():
                        prediction[right] = model(pixels[right]).argmax(1)
                distance = (pixels - clean).flatten(1).norm(dim=1)
                tables.append(
                    pd.DataFrame({"prediction": prediction.cpu(), "distance": distance.cpu()})
                )
            return pd.concat(tables)

        return attack

    def watch(self, backbone: Any) -> Callable[[Examples], float]:
        passes: Counter[str] = Counter()

        def note(module: Any, inputs: Any, features: Tensor) -> None:
            passes["forward"] += len(features)
            if features.requires_grad:
                features.register_hook(lambda back: passes.update(backward=back.any(1).sum()))

        def floor(examples: Examples) -> float:
            rows = np.arange(backbone.batch_size) % len(examples)
            pixels = torch.as_tensor(raw_inputs(examples[rows]), device=self.device)
            costs = []
            for _ in range(3):
                with computing_in(self.settings.precision):
                    # Not through a call, which the hook would count.
                    forward, features = timed(
                        lambda: backbone.forward(pixels.requires_grad_()), self.device
                    )
                    backward, _ = timed(features.sum().backward, self.device)
                costs.append(forward * passes["forward"] + backward * int(passes["backward"]))
            passes.clear()
            return min(costs) / len(rows)

        backbone.register_forward_hook(note)
        return floor


class FgsCase(ImageCase):
    library = "torchattacks"

    def configure(self) -> Fgs:
        return Fgs(epsilon=EPSILONS, examples=self.size.examples, heads="all")

    def propose(self, model: nn.Module, pixels: Tensor, labels: Tensor) -> Iterator[Tensor]:
        from torchattacks import FGSM

        return (FGSM(model, epsilon)(pixels, labels) for epsilon in EPSILONS)


class PgdCase(ImageCase):
    library = "torchattacks"

    def configure(self) -> Pgd:
        examples, steps = self.size.examples, self.size.length
        return Pgd(epsilon=EPSILONS, steps=steps, examples=examples, heads="all")

    def propose(self, model: nn.Module, pixels: Tensor, labels: Tensor) -> Iterator[Tensor]:
        from torchattacks import PGD

        torch.manual_seed(0)
        for epsilon in EPSILONS:
            yield PGD(model, epsilon, PGD_STEP_SHARE * epsilon, self.size.length)(pixels, labels)

    def judge(self, ours: pd.DataFrame, theirs: pd.DataFrame) -> Agreement:
        mine, other = (int((side["prediction"] == ours["label"]).sum()) for side in (ours, theirs))
        return Agreement(
            mine <= other, f"of {len(ours)} attacks ours fail in {mine}, the peer's in {other}"
        )


class CwCase(ImageCase):
    library = "Foolbox"

    def configure(self) -> CarliniWagner:
        schedule: Any = {"searches": CW_SEARCHES, "steps": self.size.length}
        return CarliniWagner(target=CW_TARGET, examples=self.size.examples, heads="all", **schedule)

    def propose(self, model: nn.Module, pixels: Tensor, labels: Tensor) -> Iterator[Tensor]:
        foolbox = import_module("foolbox")
        attack = foolbox.attacks.L2CarliniWagnerAttack(
            CW_SEARCHES, self.size.length, FOOLBOX_STEP, initial_const=FOOLBOX_C, abort_early=False
        )
        goal = foolbox.criteria.TargetedMisclassification(torch.full_like(labels, CW_TARGET))
        yield attack.run(foolbox.PyTorchModel(model, (0, 1), self.device), pixels, goal)

    def judge(self, ours: pd.DataFrame, theirs: pd.DataFrame) -> Agreement:
        mine, other = (side["prediction"] == CW_TARGET for side in (ours, theirs))
        detail = f"of {len(ours)} attacks ours succeed in {mine.sum()}, the peer's in {other.sum()}"
        if not (both := mine & other).any():
            return Agreement(bool(mine.sum() >= other.sum()), detail)
        share = (ours["distance"] / theirs["distance"])[both].median()
        holds = mine.sum() >= other.sum() and share <= CW_SLACK
        return Agreement(bool(holds), f"{detail}; ours at {share:.2f} times its distance")
