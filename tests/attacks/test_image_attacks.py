import numpy as np
import pytest
import torch
import torchattacks
from builders import Pixels, attacked, doubled, kind_of, library, proposals, rescaled, still_correct

from svib.attacks.image.autoattack import AutoAttack
from svib.attacks.image.cw import CarliniWagner
from svib.attacks.image.fgs import Fgs
from svib.attacks.image.pgd import Pgd
from svib.attacks.proposals import Proposal
from svib.core.errors import UserError
from svib.data.examples import Examples
from svib.models.backbones.base import raw_inputs
from svib.models.classifier import Classifiers


def fgs_config(epsilon, examples=20):
    return Fgs(epsilon=epsilon, examples=examples, heads="all")


def pgd_config(epsilon, **changes):
    return Pgd(**{"epsilon": epsilon, "steps": 10, "examples": 30, "heads": "all"} | changes)


def test_fgs_matches_torchattacks(inception, inception_heads, digits):
    classifiers, examples = Classifiers(inception, inception_heads), digits["test"][:12]
    ours = proposals(fgs_config([0.02, 0.1]), classifiers, examples)
    pixels, labels = raw_inputs(examples), torch.tensor(examples.labels)
    for head in range(len(classifiers)):
        # In float32, torchattacks loses the gradient of the examples that a head is sure of.
        model = classifiers.classifier(head)
        model.register_forward_hook(lambda module, inputs, logits: logits.double())
        for variant, epsilon in enumerate([0.02, 0.1]):
            theirs = torchattacks.FGSM(model, epsilon)(pixels, labels)
            mine = torch.stack([ours[variant, head, row] for row in range(12)])
            assert (mine != theirs).float().mean() < 1e-3


def test_epsilon_zero_gives_clean_accuracy(inception, inception_heads, digits):
    classifiers, examples = Classifiers(inception, inception_heads), digits["test"][:30]
    records = attacked(fgs_config([0, 0.1], 30), classifiers, examples)
    left = (
        (records["prediction"] == records["label"])
        .groupby([records["attack"], records["head"]])
        .mean()
    )
    for head, name in enumerate(classifiers.names):
        clean = (
            classifiers.classifier(head)(raw_inputs(examples)).argmax(1).numpy() == examples.labels
        ).mean()
        assert left["attack_0", name] == clean > left["attack_0.1", name]


def cw_config(**changes):
    settings = {"target": 1, "searches": 6, "steps": 200, "examples": 12, "heads": "all"}
    return CarliniWagner(**settings | changes)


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
    classifiers = Classifiers(Pixels(64), heads)
    together = attacked(cw_config(), classifiers, examples)["distance"]
    alone = [attacked(cw_config(), classifiers, examples[i : i + 1])["distance"][0] for i in (0, 5)]
    assert alone == pytest.approx(list(together[[0, 5]]), rel=2e-3)


def test_cw_moves_black_and_white_pixels_and_skips_the_targets_class(pixel_classifiers, digits):
    test = digits["test"][:30]
    binary = Examples(test.ids, test.labels, np.where(test.values > 127, 255, 0).astype(np.uint8))
    records = attacked(cw_config(target=3, examples=20, lr=0.02), pixel_classifiers, binary)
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
    "config",
    [fgs_config(0.1), cw_config(target=0), pgd_config(0.1), library("PGD")],
    ids=kind_of,
)
def test_a_head_that_gets_everything_wrong_is_recorded_unattacked(linear, config):
    heads, examples, _ = linear
    wrong = Examples(examples.ids, examples.labels + 1, examples.values)
    records = attacked(config, Classifiers(Pixels(64), heads), wrong)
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
    def propose(config, classifiers, work):
        proposed = cheat(work.inputs)
        rows = torch.arange(len(proposed))
        yield Proposal(torch.zeros_like(rows), rows, proposed)

    monkeypatch.setattr(Fgs, "propose", propose)
    heads, examples, _ = linear
    with pytest.raises(error, match=message):
        attacked(fgs_config(0.1), Classifiers(Pixels(64), heads), examples)


@pytest.mark.parametrize("norm", ["linf", "l2"])
def test_pgd_breaks_exactly_the_images_that_a_linear_boundary_allows(linear, norm):
    heads, examples, exact = linear
    if norm == "linf":
        weight = heads["linear"]["classifier_weight"]
        normal = weight[:, 0] - weight[:, 1]
        exact = exact * float(normal.norm() / normal.abs().sum())
    ranked = np.sort(exact)
    epsilons = [float(ranked[i] + ranked[i + 1]) / 2 for i in (1, 5, 9)]
    records = attacked(pgd_config(epsilons, norm=norm), Classifiers(Pixels(64), heads), examples)
    assert list(records["prediction"] == 1) == list(np.tile(exact, 3) < records["budget"])


@pytest.mark.parametrize(("norm", "epsilon"), [("linf", 0.008), ("l2", 0.1)])
def test_pgd_leaves_no_more_than_torchattacks_or_one_step(
    inception, inception_heads, digits, norm, epsilon
):
    classifiers, examples = (
        Classifiers(inception, dict(list(inception_heads.items())[:1])),
        digits["test"],
    )
    peer = library(
        {"linf": "PGD", "l2": "PGDL2"}[norm], 30, eps=epsilon, alpha=epsilon / 4, steps=10
    )
    one_step = Fgs(norm=norm, epsilon=epsilon, examples=30, heads="all")
    ours, theirs, single = (
        still_correct(attacked(config, classifiers, examples)).sum()
        for config in (pgd_config(epsilon, norm=norm), peer, one_step)
    )
    assert 0 < ours <= theirs
    assert ours < single


@pytest.mark.parametrize(("norm", "epsilon"), [("linf", 0.04), ("l2", 0.7)])
@pytest.mark.parametrize(("times", "plus"), [(1000, 0), (1, -20)])
def test_pgd_ignores_the_scale_and_shift_of_logits(pixel_heads, digits, norm, epsilon, times, plus):
    config, examples = pgd_config(epsilon, norm=norm, restarts=1), digits["test"][:30]
    plain, changed = (
        rescaled(pixel_heads, Pixels(784)),
        rescaled(pixel_heads, Pixels(784), times, plus),
    )
    first, second = (attacked(config, classifiers, examples) for classifiers in (plain, changed))
    assert 0.1 < still_correct(first).mean() < 0.7
    assert first["prediction"].equals(second["prediction"])
    assert_same_images(
        *(proposals(config, classifiers, examples) for classifiers in (plain, changed))
    )


def assert_same_images(first, second):
    """Rounding can flip the sign of a gradient that is all but zero, in the odd pixel."""
    assert first.keys() == second.keys()
    assert (
        np.mean([((first[key] - second[key]).abs() < 1e-3).float().mean() for key in first]) > 0.995
    )


@pytest.mark.parametrize(
    "config",
    [
        fgs_config(0.05),
        pgd_config(0.04, restarts=2),
        pgd_config(0.7, norm="l2", restarts=1),
        cw_config(searches=3, steps=40, lr=0.05),
        library("Square", eps=0.1, n_queries=30),
        library("PGD", eps=0.05),
        AutoAttack(epsilon=0.3, examples=1, heads="all"),
    ],
    ids=lambda config: getattr(config, "name", kind_of(config)),
)
def test_results_depend_on_neither_batch_size_nor_order(pixel_heads, digits, config):
    # In float64, so that rounding does not send a search another way.
    heads = doubled(pixel_heads)
    large, small = Pixels(784).double(), Pixels(784).double()
    small.batch_size = 5
    examples, order = digits["test"][:12], np.random.default_rng(0).permutation(12)
    first = proposals(config, Classifiers(large, heads), examples)
    second = proposals(config, Classifiers(small, heads), examples[order])
    reordered = {(v, head, int(order[row])): image for (v, head, row), image in second.items()}
    torch.testing.assert_close(first, reordered, atol=1e-6, rtol=0)


def test_pgd_returns_its_best_iterate_and_restarts_leave_a_dead_spot():
    """The margin is flat at the clean image, and peaks only a little away from it."""

    class Bump(Pixels):
        def forward(self, pixels):
            away = (pixels.flatten(1) - 128 / 255).abs().mean(1, keepdim=True)
            lead = -(away - 0.06).abs().clamp(max=0.03)
            seen.append(float(lead.detach()))
            return lead

    heads = {
        "bump": {
            "classifier_weight": torch.tensor([[0.0, 1]]),
            "classifier_bias": torch.tensor([1.0, 0]),
        }
    }
    examples = Examples(np.arange(1), np.zeros(1, int), np.full((1, 1, 8, 8), 128, np.uint8))
    reached = {}
    for restarts in (0, 3):
        seen = []
        (image,) = proposals(
            pgd_config(0.1, steps=3, restarts=restarts), Classifiers(Bump(1), heads), examples
        ).values()
        best, last = max(seen), seen[-1]
        reached[restarts] = float(Bump(1)(image[None]))
        assert reached[restarts] == best
    assert reached[3] > max(last, reached[0])


@pytest.mark.parametrize(
    "config",
    [fgs_config(0.1), pgd_config(0.1), pgd_config(2, norm="l2")],
    ids=["fgs", "linf", "l2"],
)
def test_black_and_white_images_are_attacked_inside_the_box(pixel_classifiers, digits, config):
    test = digits["test"][:20]
    binary = Examples(test.ids, test.labels, np.where(test.values > 127, 255, 0).astype(np.uint8))
    assert still_correct(attacked(config, pixel_classifiers, binary)).mean() < 0.4


def test_transfer_tries_the_sources_examples_on_the_other_heads(pixel_classifiers, digits):
    config, examples = fgs_config(0.1, 30), digits["test"][:30]
    records = attacked(config, pixel_classifiers, examples, sources=["mle-seed0"])
    direct, transfer = (
        rows.set_index(["head", "example"]) for _, rows in records.groupby("attack")
    )
    sent = proposals(config, pixel_classifiers, examples)
    source_right = direct.loc["mle-seed0", "clean_prediction"].to_numpy() == examples.labels
    for head, name in enumerate(pixel_classifiers.names):
        predicted = pixel_classifiers.classifier(head)(
            torch.stack([sent[0, 0, row] for row in range(30)])
        ).argmax(1)
        fooled = (predicted.numpy() != examples.labels) & source_right & (head != 0)
        rows = transfer.loc[name]
        assert list(still_correct(rows)) == list(
            (rows["clean_prediction"] == rows["label"]) & ~fooled
        )
    assert transfer["source"].notna().any()
