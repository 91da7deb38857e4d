import numpy as np
import pytest
import timm
import torch
import torchattacks
from builders import Pixels, attacked, library, proposals, still_correct

from svib.attacks.image.autoattack import AutoAttack
from svib.attacks.image.square import fit_to_any_shape
from svib.core.errors import UserError
from svib.data.examples import Examples
from svib.models.backbones.base import raw_inputs
from svib.models.backbones.image import ImageBackbone
from svib.models.classifier import Classifiers

pytestmark = pytest.mark.slow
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
def test_every_torchattacks_attack_runs_through_the_evaluator(pixel_classifiers, digits, name):
    records = attacked(library(name, 3, **QUICK.get(name, {})), pixel_classifiers, digits["test"])
    was_right = records["clean_prediction"] == records["label"]
    assert was_right.any()
    assert records["distance"].notna().equals(was_right)


def test_a_library_attack_is_seeded_and_leaves_no_trace(inception, inception_heads, digits):
    classifiers = Classifiers(inception, dict(list(inception_heads.items())[:1]))
    before = torch.get_rng_state()
    first, second = (
        proposals(library("APGD", steps=2), classifiers, digits["test"][:3]) for _ in "12"
    )
    torch.testing.assert_close(first, second, atol=0, rtol=0)
    assert torch.get_rng_state().equal(before)
    assert not any(module.training for module in inception.modules())


def test_a_library_attack_can_be_targeted(pixel_classifiers, digits):
    records = attacked(
        library("PGD", 10, 4, eps=0.5, alpha=0.05, steps=30), pixel_classifiers, digits["test"]
    )
    assert (records["prediction"][records["distance"].notna()] == 4).mean() > 0.9


@pytest.mark.parametrize(
    ("config", "message"),
    [
        (library("pgd"), "has no pgd; did you mean PGD"),
        (library("PGD", step=1), "has no option step; did you mean steps"),
        (library("PGD", eps="small"), "PGD from torchattacks failed"),
        (library("GN", target=1), "Targeted mode is not supported"),
    ],
)
def test_a_wrong_library_attack_gets_a_message(pixel_classifiers, digits, config, message):
    with pytest.raises(UserError, match=message):
        attacked(config, pixel_classifiers, digits["test"])


def linear_problem(classes):
    """A head, examples that it gets right, and each one's L-infinity distance to an error."""
    random = np.random.default_rng(classes)
    images = random.integers(90, 166, (8, 1, 6, 6), dtype=np.uint8)
    weight = torch.tensor(random.normal(size=(36, classes)), dtype=torch.float32)
    bias = -0.5 * weight.sum(0)
    logits = raw_inputs(Examples(np.arange(8), np.zeros(8), images)).flatten(1) @ weight + bias
    top, labels = logits.max(1)
    slopes = (weight[:, labels, None] - weight[:, None]).abs().sum(0)
    exact = ((top[:, None] - logits) / slopes).nan_to_num(torch.inf).amin(1)
    classifiers = Classifiers(
        Pixels(36), {"linear": {"classifier_weight": weight, "classifier_bias": bias}}
    )
    return classifiers, Examples(np.arange(8), labels.numpy(), images), exact.numpy()


@pytest.mark.parametrize("classes", [2, 3, 1000])
def test_autoattack_finds_the_exact_robust_accuracy_of_a_linear_classifier(classes):
    classifiers, examples, exact = linear_problem(classes)
    epsilon = float(np.median(exact))
    records = attacked(AutoAttack(epsilon=epsilon, examples=8, heads="all"), classifiers, examples)
    assert list(still_correct(records)) == list(exact > epsilon)


@pytest.mark.parametrize("classes", [2, 3, 1000])
@pytest.mark.parametrize("norm", ["Linf", "L2"])
def test_square_works_for_any_number_of_classes(classes, norm):
    classifiers, examples, exact = linear_problem(classes)
    config = library(
        "Square",
        8,
        norm=norm,
        eps=float(exact.max() * (2 if norm == "Linf" else 12)),
        n_queries=500,
    )
    assert still_correct(attacked(config, classifiers, examples)).mean() <= 0.25


@pytest.mark.parametrize("classes", [2, 1000])
def test_autoattack_runs_all_four_parts_at_full_length(classes):
    config = AutoAttack(norm="l2", epsilon=1, examples=1, heads="all")
    attack = config.build(1, torch.nn.Linear(1, 1), classes)
    assert attack.attacks_to_run == ["apgd-ce", "apgd-t", "fab-t", "square"]
    assert attack.apgd.n_iter == attack.apgd_targeted.n_iter == attack.fab.n_iter == 100
    assert (attack.square.n_queries, attack.norm) == (5000, "L2")


@pytest.fixture(scope="module")
def photographs():
    """Wide colour images as they come from files, with the channels last in memory, and a small
    convolutional classifier of five classes that has them right."""
    torch.manual_seed(0)
    model = timm.create_model("resnet18", channels=[8] * 4, layers=[1] * 4, zero_init_last=False)
    backbone, weight = ImageBackbone(model, 16).freeze(), 50 * torch.randn(8, 5)
    pixels = (
        np.random.default_rng(0).integers(0, 256, (3, 8, 14, 3), np.uint8).transpose(0, 3, 1, 2)
    )
    logits = backbone(torch.from_numpy(pixels) / 255) @ weight
    head = {"classifier_weight": weight, "classifier_bias": -logits.mean(0)}
    labels = (logits - logits.mean(0)).argmax(1).numpy()
    return Classifiers(backbone, {"head": head}), Examples(np.arange(3), labels, pixels)


@pytest.mark.parametrize(
    "config",
    [
        *(library(name, 3, **QUICK.get(name, {})) for name in NAMES),
        AutoAttack(epsilon=0.3, examples=3, heads="all"),
        AutoAttack(norm="l2", epsilon=3, examples=3, heads="all"),
    ],
    ids=[*NAMES, "autoattack linf", "autoattack l2"],
)
def test_every_library_attack_runs_on_wide_image_files(photographs, config):
    assert attacked(config, *photographs)["distance"].notna().all()


def squares(model, epsilon, queries):
    theirs = torchattacks.Square(model, "L2", epsilon, queries, seed=0)
    config = AutoAttack(norm="l2", epsilon=epsilon, examples=1, heads="all")
    other = config.build(epsilon, model, 2).square
    fit_to_any_shape(theirs)
    other.n_queries, other.seed = queries, 0
    return theirs, other


@pytest.mark.parametrize("shape", [(8, 20), (20, 8), (12, 12), (14, 37), (4, 4), (2, 30), (41, 3)])
def test_square_in_l2_spends_its_whole_budget_on_an_image_of_any_shape(shape):
    """The boundary of "the mean pixel is above 0.5" lies 0.05 * sqrt(pixels) away."""
    count, images = shape[0] * shape[1], torch.full((4, 1, *shape), 0.45)
    model = torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(count, 2))
    model[1].weight.data = torch.tensor([[0.0], [1 / count]]).expand(2, count)
    model[1].bias.data = torch.tensor([0.5, 0.0])
    epsilon = 0.2 * count**0.5
    for square in squares(model, epsilon, 1000):
        square.device = "cpu"
        found = square.perturb(images, torch.zeros(4, dtype=torch.long))
        lengths = (found - images).flatten(1).norm(dim=1)[model(found).argmax(1) == 1]
        assert len(lengths) >= 3
        assert (0.6 * epsilon < lengths).all()
        assert (lengths <= epsilon * 1.00001).all()


@pytest.mark.parametrize("norm", ["Linf", "L2"])
def test_square_is_the_librarys_own_where_that_works(pixel_classifiers, digits, norm):
    examples, options = digits["test"][:4], {"norm": norm, "eps": 2, "n_queries": 40, "seed": 0}
    ours, theirs = (torchattacks.Square(pixel_classifiers.classifier(0), **options) for _ in "12")
    fit_to_any_shape(ours)
    pixels, labels = raw_inputs(examples), torch.tensor(examples.labels)
    assert ours(pixels, labels).equal(theirs(pixels, labels))
    assert not ours(pixels, labels).equal(pixels)
