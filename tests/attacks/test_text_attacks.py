import copy
import math
import os
import random
import subprocess
import sys

import numpy as np
import pytest
import torch
from builders import assignment, attacked, doubled, kind_of, proposals, rescaled, texts

from svib.attacks.text import deepwordbug, pwws
from svib.attacks.text.deepwordbug import DeepWordBug
from svib.attacks.text.lexicon import synonyms
from svib.attacks.text.pwws import Pwws
from svib.attacks.text.queries import run_searches
from svib.attacks.text.textattack import TextAttack, new_victim
from svib.attacks.text.textattack_import import import_textattack, no_nltk_downloads
from svib.attacks.text.words import Words
from svib.core.errors import UserError
from svib.models.backbones.base import raw_inputs
from svib.models.classifier import Classifiers

pytestmark = pytest.mark.slow
textattack = import_textattack()
PWWS = Pwws(examples=50, heads="all")
BUGS = DeepWordBug(examples=50, heads="all")
BY_MARGIN = [config.model_copy(update={"score": "margin"}) for config in (PWWS, BUGS)]


def library(name, query_budget=None, **options):
    return TextAttack(
        name=name, options=options, query_budget=query_budget, examples=2, heads="all"
    )


class Stock(textattack.models.wrappers.ModelWrapper):
    """A head on the stock tokenizer and model, sharing no code with our search.

    It remembers its answers, since rounding in another batch would pass for a gain.
    """

    def __init__(self, classifiers, head):
        self.backbone, self.model = classifiers.backbone, classifiers.classifier(head).head
        self.answers = {}

    def __call__(self, batch):
        tokenizer = self.backbone.tokenize.inner
        inputs = tokenizer(batch, padding=True, truncation=True, max_length=96, return_tensors="pt")
        probabilities = self.model(self.backbone.model(**inputs).pooler_output)[0].softmax(1)
        keys = [tuple(ids[ids != 0].tolist()) for ids in inputs["input_ids"]]
        return torch.stack(list(map(self.answers.setdefault, keys, probabilities, strict=True)))


@pytest.fixture(scope="module")
def exact(tuned_bert):
    """In float64, so that rounding does not order two words with nearly equal scores."""
    backbone, heads = tuned_bert
    return Classifiers(copy.deepcopy(backbone).double(), doubled(heads))


@pytest.fixture(scope="module")
def short(reviews, text_classifiers):
    """Whole reviews that fit the model's window, with room for their typos."""
    test = reviews["test"]
    lengths = np.array(
        [len(tokens) for tokens in text_classifiers.backbone.tokenize(list(test.values))]
    )
    return test[np.flatnonzero(lengths < 70)[:6]]


def our_attempts(recipe, classifiers, examples):
    predicted = classifiers.predict(classifiers.backbone(raw_inputs(examples)), examples.ids)
    work = assignment(examples, predicted == torch.tensor(examples.labels))
    return [
        (row, one) for row, attempts in run_searches(recipe, classifiers, work) for one in attempts
    ]


def assert_same_outcome(attempt, result):
    assert attempt.current.text == result.perturbed_result.attacked_text.text
    assert attempt.fooled == isinstance(result, textattack.attack_results.SuccessfulAttackResult)
    assert attempt.queries == result.num_queries


def test_pwws_returns_the_text_that_textattack_returns(exact, short, reviews):
    test = reviews["test"]
    truncated = test[np.flatnonzero([500 < len(text) < 600 for text in test.values])[:2]]
    examples = texts([*short.values[:5], *truncated.values], [*short.labels[:5], *truncated.labels])
    attempts = [
        (row, one)
        for row, one in our_attempts(PWWS.recipe(), exact, examples)
        if one.head in (0, 3)
    ]
    assert sum(attempt.fooled for _, attempt in attempts) >= 5
    for row, attempt in attempts:
        with no_nltk_downloads():
            recipe = textattack.attack_recipes.PWWSRen2019.build(Stock(exact, attempt.head))
        assert_same_outcome(attempt, recipe.attack(examples.values[row], int(examples.labels[row])))


class OurTypos(textattack.transformations.WordSwap):
    def __init__(self, text):
        self.text = text

    def _get_transformations(self, current, indices):
        return [
            current.replace_word_at_index(index, typo)
            for index in indices
            for typo in set(deepwordbug.typos(0, self.text, index, current.words[index]))
        ]


@pytest.mark.parametrize("max_edits", [30, 3])
def test_deepwordbug_ranks_and_ends_as_textattack_given_the_same_typos(exact, short, max_edits):
    config = BUGS.model_copy(update={"max_edits": max_edits})
    attempts = our_attempts(config.recipe(), exact, short)
    assert {bool(attempt.fooled) for _, attempt in attempts} >= {max_edits == 30}
    for row, attempt in attempts:
        text, label = short.values[row], int(short.labels[row])
        recipe = textattack.attack_recipes.DeepWordBugGao2018.build(Stock(exact, attempt.head))
        recipe.transformation, recipe.use_transformation_cache = OurTypos(text), False
        assert recipe.constraints[0].max_edit_distance == BUGS.max_edits
        recipe.constraints[0].max_edit_distance = max_edits
        assert_same_outcome(attempt, recipe.attack(text, label))
        ranking, _ = recipe.search_method._get_index_order(textattack.shared.AttackedText(text))
        assert attempt.order == list(ranking)


def test_typos_are_of_textattacks_four_kinds_and_reach_every_position():
    swaps = textattack.transformations
    kinds = [
        swaps.WordSwapNeighboringCharacterSwap,
        swaps.WordSwapRandomCharacterSubstitution,
        swaps.WordSwapRandomCharacterDeletion,
        swaps.WordSwapRandomCharacterInsertion,
    ]
    drawn = zip(*(deepwordbug.typos(seed, "", 0, "1234") for seed in range(200)), strict=True)
    for kind, ours in zip(kinds, drawn, strict=True):
        theirs = kind(random_one=False, letters_to_insert="x")._get_replacement_words("1234")
        assert {"".join("x" if c.isalpha() else c for c in typo) for typo in ours} == set(theirs)
    assert deepwordbug.typos(0, "a", 0, "a") == []


def test_words_are_textattacks_words(reviews):
    draw = random.Random(0)
    noise = ["".join(draw.choices("ab1é😀 .,'-_*@`\u00d7\u02d7\n</>", k=30)) for _ in range(2000)]
    for text in [*reviews["test"].values[:300], *noise, "", "so<br />good"]:
        assert list(Words.of(text).words) == textattack.shared.utils.words_from_text(text)
        assert Words.of(text).text == text


def test_synonyms_come_from_wordnet():
    assert {"movie", "picture", "flick"} <= synonyms("Films")
    assert not {"film", "motion_picture"} & synonyms("film")
    assert "goose" in synonyms("geese")


@pytest.mark.parametrize(
    ("proposed", "swaps"),
    [
        ("a good film", 0),
        ("a full movie", 2),
        ("a bad film", math.inf),
        ("a film", math.inf),
        ("A good film", math.inf),
    ],
)
def test_the_budget_of_pwws_allows_synonyms_only(proposed, swaps):
    assert pwws.swapped_words("a good film", proposed) == swaps


@pytest.mark.parametrize("config", [PWWS, BUGS], ids=kind_of)
def test_each_token_sequence_passes_through_bert_once(
    text_classifiers, reviews, monkeypatch, config
):
    seen, encode = [], text_classifiers.backbone.encode
    monkeypatch.setattr(
        text_classifiers.backbone, "encode", lambda batch: seen.extend(batch) or encode(batch)
    )
    proposals(config, text_classifiers, reviews["test"][:3])
    assert len(seen) == len(set(seen)) > 100


@pytest.mark.parametrize(
    "config", [PWWS, BUGS, BY_MARGIN[0]], ids=lambda c: f"{kind_of(c)}-{c.score}"
)
def test_a_result_depends_on_no_other_head_example_or_batch(exact, short, config, monkeypatch):
    together = proposals(config, exact, short)
    monkeypatch.setattr("svib.models.backbones.text.CPU_BATCH_VALUES", 2**16)
    monkeypatch.setattr("svib.attacks.text.queries.CPU_EXAMPLES", 1)
    todo = torch.zeros(4, 6, dtype=torch.bool)
    todo[2] = True
    for (_, head, row), text in proposals(config, exact, short[np.arange(5, -1, -1)], todo).items():
        assert text == together[0, head, 5 - row]


def test_a_confident_head_does_not_stop_the_search(tuned_bert, short):
    backbone, heads = tuned_bert
    classifiers = rescaled(heads, backbone, times=1000)
    assert (classifiers.logits(backbone(raw_inputs(short))).softmax(-1) == 1).any()
    plain, confident = (
        attacked(BUGS, p, short) for p in (Classifiers(backbone, heads), classifiers)
    )
    assert confident["text"].equals(plain["text"])


@pytest.mark.parametrize("config", BY_MARGIN, ids=kind_of)
def test_the_margin_ignores_the_scale_and_shift_of_logits(exact, short, config):
    # With three classes, since with two the margin and the probability order texts alike.
    draw = torch.Generator().manual_seed(0)
    heads = {}
    for head in range(len(exact)):
        weights = exact.classifier(head).head.head(0)
        weight, bias = weights["classifier_weight"], weights["classifier_bias"]
        third = weight.mean(1, keepdim=True) + weight.std() * torch.randn(
            len(weight), 1, generator=draw
        )
        extended = {
            "classifier_weight": torch.cat([weight, third], 1),
            "classifier_bias": bias[[0, 1, 1]],
        }
        heads[str(head)] = weights | extended

    def results(config, *change):
        return proposals(config, rescaled(heads, exact.backbone, *change), short)

    plain = results(config)
    assert plain == results(config, 1000, 0) == results(config, 1, -20)
    assert set(plain.values()) - set(short.values)
    by_probability = config.model_copy(update={"score": "probability"})
    assert results(by_probability) != results(by_probability, 1000, 0)


def test_attacks_that_share_features_find_the_same_texts_without_the_backbone(
    tuned_bert, short, monkeypatch
):
    backbone, heads = tuned_bert
    seen = {}
    first = proposals(BUGS, Classifiers(backbone, heads, seen), short)
    monkeypatch.setattr(backbone, "_encode_batch", None)
    assert proposals(BUGS, Classifiers(backbone, heads, seen), short) == first


@pytest.mark.parametrize(
    "config", [PWWS, BUGS, *BY_MARGIN], ids=lambda c: f"{kind_of(c)}-{c.score}"
)
def test_odd_texts_are_attacked_like_any_other(text_classifiers, config):
    odd = ["", "the", "great", "😀😀", "bad <SPLIT> film", "[UNK] awful\n\tplot", "日本語 good"]
    records = attacked(config, text_classifiers, texts(odd * 2, [0] * 7 + [1] * 7))
    assert records["text"].notna().sum() == 7 * len(text_classifiers)
    for record in records.dropna(subset="text").itertuples():
        classifier = text_classifiers.classifier(text_classifiers.names.index(record.head))
        assert classifier([record.text]).argmax() == record.prediction


def test_a_textattack_recipe_runs_through_the_evaluator(text_classifiers, short):
    theirs, ours = (
        attacked(config, text_classifiers, short[:2]) for config in (library("pwws"), PWWS)
    )
    assert ours["text"].notna().any()
    columns = ["head", "example", "prediction", "text", "queries"]
    assert theirs[columns].equals(ours[columns])


@pytest.mark.parametrize("name", ["DeepWordBugGao2018", "pruthi"])
def test_a_random_recipe_is_seeded_and_keeps_its_query_budget(text_classifiers, short, name):
    first, second = (
        attacked(library(name, query_budget=60), text_classifiers, short) for _ in "12"
    )
    assert first.equals(second)
    assert first["queries"].max() <= 60
    assert first["distance"].max() > 0


def test_recipes_that_rank_by_gradient_get_the_gradient_of_the_loss(exact, short):
    victim, text = new_victim(), short.values[0]
    victim.aim(exact, 1, {})
    answer = victim.get_grad(text)
    model = exact.backbone.model
    embedded = model.get_input_embeddings()(answer["ids"]).requires_grad_()
    logits = exact.classifier(1).head(model(inputs_embeds=embedded).pooler_output)[0]
    torch.nn.functional.cross_entropy(logits, logits.argmax(1)).backward()
    np.testing.assert_allclose(answer["gradient"], embedded.grad[0], atol=1e-9)
    assert textattack.shared.AttackedText(text).align_with_model_tokens(victim)[0]


@pytest.mark.parametrize(
    ("config", "message"),
    [
        (library("pws"), "has no recipe pws; did you mean pwws"),
        (library("pwws", depth=1), "unexpected keyword argument 'depth'"),
        (library("clare"), "the recipe clare is not available, since svib does without flair"),
        (library("FrenchRecipe"), "the recipe FrenchRecipe is not available"),
        (library("input-reduction"), "does not try to change a predicted class"),
    ],
)
def test_a_wrong_recipe_gets_a_message(text_classifiers, short, config, message):
    with pytest.raises(UserError, match=message):
        attacked(config, text_classifiers, short)


FIRST_USE = """
import os, socket
attempts = []
def refuse(*args, **kwargs):
    attempts.append(args)
    raise OSError("this test allows no network")
socket.getaddrinfo = socket.socket.connect = refuse
home = os.environ.get("HF_HOME")
from svib.attacks.text.textattack import TextAttack
TextAttack(name="pwws", examples=1, heads="all").budgets()
assert not attempts, attempts
assert os.environ.get("HF_HOME") == home
"""


def test_the_first_use_of_textattack_downloads_nothing(tmp_path):
    environment = os.environ | {"XDG_CACHE_HOME": str(tmp_path)}
    done = subprocess.run(
        [sys.executable, "-c", FIRST_USE], env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
