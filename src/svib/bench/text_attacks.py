"""PWWS and DeepWordBug against TextAttack."""

from collections.abc import Callable
from typing import Any

import pandas as pd
import torch

from svib.attacks.text.deepwordbug import DeepWordBug, typos
from svib.attacks.text.pwws import Pwws
from svib.attacks.text.textattack_import import import_textattack, no_nltk_downloads
from svib.bench import inputs
from svib.bench.attacks import SPARE, AttackCase, Attacker
from svib.bench.case import Agreement, Settings, library_or_stand_in
from svib.bench.catalogue import Size
from svib.bench.models import relabelled, text_model
from svib.bench.plain import PlainHead
from svib.bench.stock import StockTexts
from svib.data.examples import Examples
from svib.models.backbones.config import BackboneConfig
from svib.models.backbones.loading import open_pretrained
from svib.models.backbones.tokens import Tokens
from svib.numerics.devices import timed
from svib.numerics.precision import computing_in
from svib.training.config import HeadConfig

RECIPES: dict[type, str] = {Pwws: "PWWSRen2019", DeepWordBug: "DeepWordBugGao2018"}
PEER_BATCH = {"cpu": 64, "cuda": 128}
TUNING_TEXTS, HEAD_TEXTS, QUICK_TOKENS = 3200, 640, 128


class TextAttackCase(AttackCase):
    def __init__(self, name: str, size: Size, settings: Settings) -> None:
        super().__init__(name, size, settings)
        config = DeepWordBug if name == "deepwordbug" else Pwws
        self.attack = config(examples=size.examples, heads="all")
        self.peers = library_or_stand_in("TextAttack")
        # The same number for every case, since they share the model and the heads.
        texts, aside = inputs.texts(settings), 8 * (settings.rounds + 1) * SPARE
        train = inputs.parted(texts, aside, TUNING_TEXTS)[1]
        kind = "base" if settings.device == "cuda" else "tiny"
        tokens = settings.max_tokens or (QUICK_TOKENS if settings.quick else None)
        model = text_model(settings, kind, train, tuned=True)
        backbone = BackboneConfig(model=model, max_tokens=tokens, pooling="first")
        if settings.random_weights:
            frozen = open_pretrained("text", backbone).to(self.device).freeze()
            texts = relabelled(frozen, texts[: aside + HEAD_TEXTS])
        self.set_up(backbone, *inputs.parted(texts, aside, HEAD_TEXTS), HeadConfig())
        cut = f"{tokens} tokens" if tokens else "its full length"
        self.work = f"{size.examples} texts, {settings.text_model or f'BERT-{kind}'} at {cut}"

    def watch(self, backbone: Any) -> Callable[[Examples], float]:
        encode, asked = backbone.encode, set[Tokens]()

        def noted(sequences: list[Tokens]) -> Any:
            asked.update(sequences)
            return encode(sequences)

        def floor(examples: Examples) -> float:
            distinct = list(asked)
            asked.clear()
            with computing_in(self.settings.precision):
                return timed(lambda: encode(distinct), self.device)[0]

        backbone.encode = noted
        return floor

    def attacker(self, stock: StockTexts, head: PlainHead) -> Attacker:
        textattack = import_textattack()

        class Victim(textattack.models.wrappers.ModelWrapper):  # type: ignore[name-defined,misc]
            model = head

            @torch.no_grad()
            def __call__(self, texts: list[str]) -> torch.Tensor:
                # In float32, TextAttack gives up on a head that is sure.
                logits = head(stock.of_batch(stock.padded_batch(texts))).double()
                return torch.softmax(logits, -1).cpu()

        with no_nltk_downloads():
            recipe = getattr(textattack.attack_recipes, RECIPES[type(self.attack)]).build(Victim())
        recipe.goal_function.batch_size = PEER_BATCH[self.device.type]

        def attack(text: str, label: int) -> dict[str, Any]:
            if isinstance(self.attack, DeepWordBug):
                recipe.transformation, recipe.use_transformation_cache = same_typos(text), False
            found = recipe.attack(text, label).perturbed_result
            return {"prediction": found.output, "text": found.attacked_text.text}

        return lambda examples: pd.DataFrame(map(attack, examples.values, examples.labels.tolist()))

    def judge(self, ours: pd.DataFrame, theirs: pd.DataFrame) -> Agreement:
        holds, detail = super().judge(ours, theirs)
        return Agreement(
            holds, f"{detail}, and the same text in {(ours['text'] == theirs['text']).sum()}"
        )


def same_typos(text: str) -> Any:
    """A transformation with our typos for `text`, where TextAttack would draw others."""

    class Typos(import_textattack().transformations.WordSwap):  # type: ignore[misc]
        def _get_transformations(self, current: Any, indices: Any) -> list[Any]:
            return [
                current.replace_word_at_index(index, typo)
                for index in indices
                for typo in set(typos(0, text, index, current.words[index]))
            ]

    return Typos()
