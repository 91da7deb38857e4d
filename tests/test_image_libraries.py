import numpy as np
import pytest
import torch
import torchattacks
from builders import Pixels, attacked, library, proposals, standing

from svib.attacks.image import autoattack
from svib.backbones.base import raw_inputs
from svib.classifier import Panel
from svib.config.attacks import AutoAttackConfig
from svib.data.examples import Examples
from svib.errors import UserError

QUICK = {
    "AutoAttack": {"eps": 0.3},
    "EADEN": {"max_iterations": 10, "binary_search_steps": 1},
    "EADL1": {"max_iterations": 10, "binary_search_steps": 1},
    "JSMA": {"gamma": 0.01},
    "PGDRS": {"noise_batch_size": 2},
    "PGDRSL2": {"noise_batch_size": 2},
    "SparseFool": {"steps": 1},
    "Square": {"n_queries": 30},
}
NAMES = [
    name
    for name, member in vars(torchattacks).items()
    if isinstance(member, type) and ".attacks." in member.__module__
]


@pytest.mark.parametrize("name", NAMES)
def test_every_torchattacks_attack_runs_through_the_evaluator(pixel_panel, digits, name):
    records = attacked(library(name, 3, **QUICK.get(name, {})), pixel_panel, digits["test"])
    was_right = records["clean_prediction"] == records["label"]
    assert was_right.any()
    assert records["distance"].notna().equals(was_right)


def test_a_library_attack_is_seeded_and_leaves_no_trace(inception, inception_heads, digits):
    panel = Panel(inception, dict(list(inception_heads.items())[:1]))
    before = torch.get_rng_state()
    first, second = (proposals(library("APGD", steps=2), panel, digits["test"][:3]) for _ in "12")
    torch.testing.assert_close(first, second, atol=0, rtol=0)
    assert torch.get_rng_state().equal(before)
    assert not any(module.training for module in inception.modules())


def test_a_library_attack_can_be_targeted(pixel_panel, digits):
    records = attacked(
        library("PGD", 10, 4, eps=0.5, alpha=0.05, steps=30), pixel_panel, digits["test"]
    )
    assert (records["prediction"][records["distance"].notna()] == 4).mean() > 0.9


@pytest.mark.parametrize(
    ("config", "message"),
    [
        (library("pgd"), "has no pgd; did you mean PGD"),
        (library("PGD", step=1), "has no option step; did you mean steps"),
        (library("PGD", eps="8/255"), "PGD from torchattacks failed"),
        (library("GN", target=1), "Targeted mode is not supported"),
    ],
)
def test_a_wrong_library_attack_gets_a_message(pixel_panel, digits, config, message):
    with pytest.raises(UserError, match=message):
        attacked(config, pixel_panel, digits["test"])


def linear_problem(classes):
    """A panel, examples that it gets right, and each one's L-infinity distance to an error."""
    random = np.random.default_rng(classes)
    images = random.integers(90, 166, (8, 1, 6, 6), dtype=np.uint8)
    weight = torch.tensor(random.normal(size=(36, classes)), dtype=torch.float32)
    bias = -0.5 * weight.sum(0)
    logits = raw_inputs(Examples(np.arange(8), np.zeros(8), images)).flatten(1) @ weight + bias
    top, labels = logits.max(1)
    slopes = (weight[:, labels, None] - weight[:, None]).abs().sum(0)
    exact = ((top[:, None] - logits) / slopes).nan_to_num(torch.inf).amin(1)
    panel = Panel(Pixels(36), {"linear": {"classifier_weight": weight, "classifier_bias": bias}})
    return panel, Examples(np.arange(8), labels.numpy(), images), exact.numpy()


@pytest.mark.parametrize("classes", [2, 3, 1000])
def test_autoattack_finds_the_exact_robust_accuracy_of_a_linear_classifier(classes):
    panel, examples, exact = linear_problem(classes)
    epsilon = float(np.median(exact))
    records = attacked(AutoAttackConfig(epsilon=epsilon, examples=8, heads="all"), panel, examples)
    assert list(standing(records)) == list(exact > epsilon)


@pytest.mark.parametrize("classes", [2, 3, 1000])
@pytest.mark.parametrize("norm", ["Linf", "L2"])
def test_square_works_for_any_number_of_classes(classes, norm):
    panel, examples, exact = linear_problem(classes)
    config = library(
        "Square",
        8,
        norm=norm,
        eps=float(exact.max() * (2 if norm == "Linf" else 12)),
        n_queries=500,
    )
    assert standing(attacked(config, panel, examples)).mean() <= 0.25


@pytest.mark.parametrize("classes", [2, 1000])
def test_autoattack_runs_all_four_parts_at_full_length(classes):
    config = AutoAttackConfig(norm="l2", epsilon=1, examples=1, heads="all")
    attack = autoattack.build(config, 1, torch.nn.Linear(1, 1), classes)
    assert attack.attacks_to_run == ["apgd-ce", "apgd-t", "fab-t", "square"]
    assert attack.apgd.n_iter == attack.apgd_targeted.n_iter == attack.fab.n_iter == 100
    assert (attack.square.n_queries, attack.norm) == (5000, "L2")
