import numpy as np
import pytest
import torch
import torchattacks
from builders import Pixels, attacked, proposals, rescaled

from svib.attacks.base import Proposal
from svib.attacks.image import fgs
from svib.backbones.base import raw_inputs
from svib.classifier import Panel
from svib.config.attacks import CwConfig, FgsConfig, TorchattacksConfig
from svib.data.examples import Examples
from svib.errors import UserError


def fgs_config(epsilon, examples=20):
    return FgsConfig(epsilon=epsilon, examples=examples, heads="all")


def library(name, examples=4, target=None, **options):
    return TorchattacksConfig(
        name=name, options=options, target=target, examples=examples, heads="all"
    )


def test_fgs_matches_torchattacks(inception, inception_heads, digits):
    panel, examples = Panel(inception, inception_heads), digits["test"][:12]
    ours = proposals(fgs_config([0.02, 0.1]), panel, examples)
    pixels, labels = raw_inputs(examples), torch.tensor(examples.labels)
    for head in range(len(panel)):
        # In float32, torchattacks loses the gradient of the examples that a head is sure of.
        model = panel.classifier(head)
        model.register_forward_hook(lambda module, inputs, logits: logits.double())
        for variant, epsilon in enumerate([0.02, 0.1]):
            theirs = torchattacks.FGSM(model, epsilon)(pixels, labels)
            mine = torch.stack([ours[variant, head, row] for row in range(12)])
            assert (mine != theirs).float().mean() < 1e-3


def test_epsilon_zero_gives_clean_accuracy(inception, inception_heads, digits):
    panel, examples = Panel(inception, inception_heads), digits["test"][:30]
    records = attacked(fgs_config([0, 0.1], 30), panel, examples)
    left = (
        (records["prediction"] == records["label"])
        .groupby([records["attack"], records["head"]])
        .mean()
    )
    for head, name in enumerate(panel.names):
        clean = (
            panel.classifier(head)(raw_inputs(examples)).argmax(1).numpy() == examples.labels
        ).mean()
        assert left["attack_0", name] == clean > left["attack_0.1", name]


@pytest.fixture(scope="module")
def linear():
    """A two-class linear classifier on grey images, and examples that it puts in class 0."""
    random = np.random.default_rng(0)
    images = random.integers(90, 166, (12, 1, 8, 8), dtype=np.uint8)
    examples = Examples(np.arange(12), np.zeros(12, int), images)
    weight = torch.tensor(random.normal(size=(64, 2)), dtype=torch.float32)
    normal = weight[:, 0] - weight[:, 1]
    gap = raw_inputs(examples).flatten(1) @ normal
    bias = torch.tensor([0.5 - gap.min(), 0.0])
    heads = {"linear": {"classifier_weight": weight, "classifier_bias": bias}}
    return heads, examples, ((gap + bias[0]) / normal.norm()).numpy()


def cw_config(**changes):
    settings = {"target": 1, "searches": 6, "steps": 200, "examples": 12, "heads": "all"}
    return CwConfig(**settings | changes)


@pytest.mark.parametrize(
    ("times", "plus", "initial_c"), [(1, 0, None), (1000, 0, None), (1, -20, None), (1, 0, 1e-3)]
)
def test_cw_finds_each_images_distance_to_a_linear_boundary(linear, times, plus, initial_c):
    heads, examples, exact = linear
    records = attacked(
        cw_config(initial_c=initial_c), rescaled(heads, Pixels(64), times, plus), examples
    )
    assert exact.max() > 3 * exact.min()
    assert (records["prediction"] == 1).all()
    assert (records["distance"] >= exact * (1 - 1e-5)).all()
    assert (records["distance"] <= exact * 1.02).all()


def test_cw_distance_does_not_depend_on_the_batch(linear):
    heads, examples, _ = linear
    panel = Panel(Pixels(64), heads)
    together = attacked(cw_config(), panel, examples)["distance"]
    alone = [attacked(cw_config(), panel, examples[i : i + 1])["distance"][0] for i in (0, 5)]
    assert alone == pytest.approx(list(together[[0, 5]]), rel=2e-3)


def test_cw_moves_black_and_white_pixels_and_skips_the_targets_class(pixel_panel, digits):
    test = digits["test"][:30]
    binary = Examples(test.ids, test.labels, np.where(test.values > 127, 255, 0).astype(np.uint8))
    records = attacked(cw_config(target=3, examples=20, lr=0.02), pixel_panel, binary)
    was_right = records["clean_prediction"] == records["label"]
    assert len(records) == 60
    assert 3 not in set(records["label"])
    assert (records["prediction"][was_right] == 3).all()
    assert records["distance"].notna().equals(was_right)


def test_fgs_keeps_its_strength_on_saturated_logits(linear):
    heads, examples, _ = linear
    plain, saturated = (
        attacked(fgs_config(0.1), rescaled(heads, Pixels(64), times), examples)
        for times in (1, 1000)
    )
    assert plain["prediction"].any()
    assert saturated["prediction"].equals(plain["prediction"])


@pytest.mark.parametrize(
    "config", [fgs_config(0.1), cw_config(target=0), library("PGD")], ids=lambda config: config.kind
)
def test_a_head_that_gets_everything_wrong_is_recorded_unattacked(linear, config):
    heads, examples, _ = linear
    wrong = Examples(examples.ids, examples.labels + 1, examples.values)
    records = attacked(config, Panel(Pixels(64), heads), wrong)
    assert len(records) == min(12, config.examples)
    assert (records["prediction"] != records["label"]).all()
    assert records["distance"].isna().all()


@pytest.mark.parametrize(
    ("cheat", "error", "message"),
    [
        (lambda x: x + 0.11, UserError, "over its budget of 0.1"),
        (lambda x: x - 1, UserError, "does not allow"),
        (lambda x: x * torch.nan, UserError, "does not allow"),
        (lambda x: x[:3], RuntimeError, "did not propose exactly"),
    ],
)
def test_the_evaluator_catches_an_attack_that_cheats(linear, monkeypatch, cheat, error, message):
    def propose(config, panel, work):
        proposed = cheat(work.inputs)
        rows = torch.arange(len(proposed))
        yield Proposal(torch.zeros_like(rows), rows, proposed)

    monkeypatch.setattr(fgs, "propose", propose)
    heads, examples, _ = linear
    with pytest.raises(error, match=message):
        attacked(fgs_config(0.1), Panel(Pixels(64), heads), examples)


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
