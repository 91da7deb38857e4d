"""Any classification recipe of TextAttack, one head at a time."""

from svib.core.lazy import __lazy_modules__

import zlib
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, cast

import torch
from torch import Tensor

from svib.attacks.base import ASSUMED_QUERIES, LibraryAttack, Passes
from svib.attacks.budgets import Budget, edit_ball
from svib.attacks.libraries import blamed_on, seeded
from svib.attacks.proposals import Assignment, Proposal
from svib.attacks.text.lexicon import is_english
from svib.attacks.text.pwws import synonym_budget
from svib.attacks.text.queries import Memory, ask
from svib.attacks.text.textattack_import import import_textattack, no_nltk_downloads
from svib.core.errors import UserError
from svib.core.section import Count, choices
from svib.data.examples import Examples
from svib.models.backbones.text import TextBackbone
from svib.models.classifier import Classifiers

# They tag words with flair or look them up in HowNet.
UNAVAILABLE = (
    *("CLARE2020", "PSOZang2020", "CheckList2020", "MorpheusTan2020"),
    *("FrenchRecipe", "SpanishRecipe", "ChineseRecipe"),
)


class TextAttack(LibraryAttack):
    inputs = ("text",)
    library = "textattack"

    query_budget: Count | None = None

    def budgets(self) -> list[Budget]:
        """PWWS's synonyms, or the recipe's edit distance. Only TextAttack enforces the rest."""
        attack = self.build(new_victim())
        if self.name in ("pwws", "PWWSRen2019"):
            return [synonym_budget()]
        limits = [
            c.max_edit_distance for c in attack.constraints if hasattr(c, "max_edit_distance")
        ]
        return [edit_ball(*limits[:1])]

    def changeable(self, classifiers: Classifiers, texts: list[str]) -> list[bool]:
        """Whether the recipe allows any change. Those that swap whole words know only English."""
        attack = self.build(victim := new_victim())
        victim.aim(classifiers, 0, {})
        is_of_words = not any(hasattr(rule, "max_edit_distance") for rule in attack.constraints)
        is_of_words &= not hasattr(attack.transformation, "transformations")

        def allows(text: str) -> bool:
            clean = import_textattack().shared.AttackedText(text)
            with seeded(self.seed), blamed_on(self):
                return any(
                    attack.get_transformations(
                        clean, original_text=clean, indices_to_modify=[place]
                    )
                    for place in range(clean.num_words)
                )

        return [(is_english(text) or not is_of_words) and allows(text) for text in texts]

    def propose(
        self, classifiers: Classifiers, work: Assignment[list[str]]
    ) -> Iterator[Proposal[list[str]]]:
        attack = self.build(victim := new_victim())
        for row, text in enumerate(work.inputs):
            memory: Memory = {}
            for head in work.todo[:, row].nonzero():
                victim.aim(classifiers, int(head), memory, partial(work.whole, row))
                attack.clear_cache()  # It holds the last head's answers.
                # Seeded by the text, so that the order of examples does not matter.
                with seeded(zlib.crc32(text.encode(), self.seed)), blamed_on(self):
                    result = attack.attack(text, int(work.labels[row]))
                proposed = result.perturbed_result.attacked_text.text
                yield Proposal(head, torch.tensor([row]), [proposed], queries=[result.num_queries])
                work.advance(1)

    def passes(self, backbone: Any, sample: Examples) -> Passes:
        return Passes(forward=self.query_budget or ASSUMED_QUERIES)

    def build(self, victim: "Victim") -> Any:
        """`name` is a recipe's class, or its name on TextAttack's command line."""
        textattack = import_textattack()
        recipes = vars(textattack.attack_recipes)
        known = {name: name for name in recipes if name[0].isupper() and name != "AttackRecipe"}
        for name, path in textattack.attack_args.ATTACK_RECIPE_NAMES.items():
            known[name] = path.rpartition(".")[2]
        if self.name not in known:
            raise UserError(f"TextAttack has no recipe {self.name}; {choices(self.name, known)}")
        if known[self.name] in UNAVAILABLE:
            raise UserError(
                f"the recipe {self.name} is not available, since svib does without flair and "
                "HowNet; choose another, such as pwws or textfooler"
            )
        with blamed_on(self), no_nltk_downloads():
            attack = recipes[known[self.name]].build(victim, **self.options)
        goals = textattack.goal_functions
        if not isinstance(
            attack.goal_function, goals.UntargetedClassification | goals.TargetedClassification
        ):
            raise UserError(f"{self.name} does not try to change a predicted class; choose another")
        if self.query_budget is not None:
            attack.goal_function.query_budget = self.query_budget
        return attack


ATTACK = TextAttack


def new_victim() -> "Victim":
    """Its base class exists only once TextAttack is imported, which takes seconds."""
    bases = Victim, import_textattack().models.wrappers.ModelWrapper
    return cast(Victim, type("Victim", bases, {})())


class Victim:
    """One head as TextAttack sees it. Heads share `memory`, and so the backbone."""

    def __init__(self) -> None:
        # Recipes are built once, and inspect these before there is a head to attack.
        self.model = self.tokenizer = None

    def aim(
        self,
        classifiers: Classifiers,
        head: int,
        memory: Memory,
        whole: Callable[[list[str]], list[str]] = list,
    ) -> None:
        """`whole` adds the other text of a pair."""
        self._classifiers, self._head, self._memory, self._whole = classifiers, head, memory, whole
        self._backbone = cast(TextBackbone, classifiers.backbone)

    def __call__(self, texts: list[str]) -> Tensor:
        """Probabilities, since TextAttack takes logits that sum to 1 for them, and in float64,
        since its search gives up on a saturated softmax."""
        (logits,) = ask(self._classifiers, [(self._memory, self._whole(texts))])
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
            logits = self._classifiers.classifier(self._head)([text]).double()
        (gradient,) = torch.autograd.grad(-logits.log_softmax(-1).max(), embedded)
        ids = torch.tensor(self._backbone.tokenize([text]))
        return {"ids": ids, "gradient": gradient[0, : ids.shape[1]].cpu().numpy()}
