"""Any classification recipe of TextAttack, one head at a time."""

import zlib
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, cast

import torch
from torch import Tensor

from svib.attacks.base import Assignment, Budget, Proposal
from svib.attacks.libraries import blamed_on, seeded
from svib.attacks.text.budget import edit_ball
from svib.attacks.text.lexicon import is_english
from svib.attacks.text.pwws import SYNONYMS
from svib.attacks.text.queries import Memory, ask
from svib.attacks.text.textattack_import import import_textattack, no_nltk_downloads
from svib.backbones.text import TextBackbone
from svib.classifier import Panel
from svib.config.attacks import TextAttackConfig
from svib.config.section import choices
from svib.errors import UserError

textattack = import_textattack()

# They tag words with flair or look them up in HowNet.
UNAVAILABLE = (
    *("CLARE2020", "PSOZang2020", "CheckList2020", "MorpheusTan2020"),
    *("FrenchRecipe", "SpanishRecipe", "ChineseRecipe"),
)


class Victim(textattack.models.wrappers.ModelWrapper):  # type: ignore[name-defined,misc]
    """One head of a panel as TextAttack sees it. Heads share `memory`, and so the backbone."""

    def __init__(self) -> None:
        # Recipes are built once, and inspect these before there is a head to attack.
        self.model = self.tokenizer = None

    def aim(
        self,
        panel: Panel,
        head: int,
        memory: Memory,
        whole: Callable[[list[str]], list[str]] = list,
    ) -> None:
        """`whole` adds the other text of a pair."""
        self._panel, self._head, self._memory, self._whole = panel, head, memory, whole
        self._backbone = cast(TextBackbone, panel.backbone)

    def __call__(self, texts: list[str]) -> Tensor:
        """Probabilities, since TextAttack takes logits that sum to 1 for them, and in float64,
        since its search gives up on a saturated softmax."""
        (logits,) = ask(self._panel, [(self._memory, self._whole(texts))])
        return torch.from_numpy(logits[:, :, self._head]).softmax(-1).mean(1)

    def _tokenize(self, texts: list[str]) -> list[list[str]]:
        tokenize = self._backbone.tokenize
        return [tokenize.inner.convert_ids_to_tokens(ids) for ids in tokenize(texts)]

    def get_grad(self, text: str) -> dict[str, Any]:
        """The gradient of the loss at the predicted class, for each token's embedding."""
        if self._whole([text]) != [text]:
            raise UserError("recipes that use gradients cannot attack a pair; choose another")
        embedded: list[Tensor] = []

        def watch(module: Any, inputs: Any, output: Tensor) -> None:
            embedded.append(output.requires_grad_())

        with self._backbone.model.get_input_embeddings().register_forward_hook(watch):
            logits = self._panel.classifier(self._head)([text]).double()
        (gradient,) = torch.autograd.grad(-logits.log_softmax(-1).max(), embedded)
        ids = torch.tensor(self._backbone.tokenize([text]))
        return {"ids": ids, "gradient": gradient[0, : ids.shape[1]].cpu().numpy()}


def build(config: TextAttackConfig, victim: Victim) -> Any:
    """`config.name` is a recipe's class, or its name on TextAttack's command line."""
    recipes = vars(textattack.attack_recipes)
    known = {name: name for name in recipes if name[0].isupper() and name != "AttackRecipe"}
    for name, path in textattack.attack_args.ATTACK_RECIPE_NAMES.items():
        known[name] = path.rpartition(".")[2]
    if config.name not in known:
        raise UserError(f"TextAttack has no recipe {config.name}; {choices(config.name, known)}")
    if known[config.name] in UNAVAILABLE:
        raise UserError(
            f"the recipe {config.name} is not available, since svib does without flair and "
            "HowNet; choose another, such as pwws or textfooler"
        )
    with blamed_on(config), no_nltk_downloads():
        attack = recipes[known[config.name]].build(victim, **config.options)
    goals = textattack.goal_functions
    if not isinstance(
        attack.goal_function, goals.UntargetedClassification | goals.TargetedClassification
    ):
        raise UserError(f"{config.name} does not try to change a predicted class; choose another")
    if config.query_budget is not None:
        attack.goal_function.query_budget = config.query_budget
    return attack


def budgets(config: TextAttackConfig) -> list[Budget]:
    """PWWS's synonyms, or the recipe's edit distance. Other constraints are its own to keep."""
    attack = build(config, Victim())
    if config.name in ("pwws", "PWWSRen2019"):
        return [SYNONYMS]
    limits = [c.max_edit_distance for c in attack.constraints if hasattr(c, "max_edit_distance")]
    return [edit_ball(*limits[:1])]


def changeable(config: TextAttackConfig, panel: Panel, texts: list[str]) -> list[bool]:
    """Whether the recipe allows any change. Those that swap whole words know only English."""
    victim = Victim()
    attack = build(config, victim)
    victim.aim(panel, 0, {})
    is_of_words = not any(hasattr(rule, "max_edit_distance") for rule in attack.constraints)
    is_of_words &= not hasattr(attack.transformation, "transformations")

    def allows(text: str) -> bool:
        clean = textattack.shared.AttackedText(text)
        with seeded(config.seed), blamed_on(config):
            return any(
                attack.get_transformations(clean, original_text=clean, indices_to_modify=[place])
                for place in range(clean.num_words)
            )

    return [(is_english(text) or not is_of_words) and allows(text) for text in texts]


def propose(
    config: TextAttackConfig, panel: Panel, work: Assignment[list[str]]
) -> Iterator[Proposal[list[str]]]:
    victim = Victim()
    attack = build(config, victim)
    for row, text in enumerate(work.inputs):
        memory: Memory = {}
        for head in work.todo[:, row].nonzero():
            victim.aim(panel, int(head), memory, partial(work.whole, row))
            attack.clear_cache()  # It holds the last head's answers.
            # Seeded by the text, so that the order of examples does not matter.
            with seeded(zlib.crc32(text.encode(), config.seed)), blamed_on(config):
                result = attack.attack(text, int(work.labels[row]))
            proposed = result.perturbed_result.attacked_text.text
            yield Proposal(head, torch.tensor([row]), [proposed], queries=[result.num_queries])
            work.advance(1)
