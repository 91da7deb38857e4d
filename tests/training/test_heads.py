import math
from dataclasses import replace

import pytest
import torch
from builders import EVERY_OBJECTIVE, blobs, grid
from torch.distributions import Categorical, Normal, kl_divergence
from torch.nn import functional as F
from torch.testing import assert_close

from svib.bench.plain import PlainHead, plain_loss, train_plainly
from svib.core.errors import UserError
from svib.core.section import validated
from svib.models.bank import Bank
from svib.objectives import OBJECTIVES
from svib.objectives import loss as terms
from svib.objectives.grid import GridConfig
from svib.training.config import HeadConfig, TrainConfig
from svib.training.draws import batches, initial_weights
from svib.training.loop import train_grid
from svib.training.step import coefficients, loss

CPU = torch.device("cpu")
SHAPE = HeadConfig(hidden=[10, 8], latent=6, variance="learned")
CONFIG = TrainConfig(epochs=8, batch_size=16, lr=0.01, lr_decay=0.8)


def train(heads, shape=SHAPE, config=CONFIG):
    return {head.name: weights for head, weights in train_grid(heads, blobs(), shape, config)}


@pytest.mark.parametrize("seed", range(5))
def test_each_term_matches_torch_distributions(seed):
    torch.manual_seed(seed)
    mean, centre, noise = torch.randn(3, 7, 5, dtype=torch.float64)
    scale = torch.rand(7, 5, dtype=torch.float64) * 3 + 0.01
    for given, full in ((scale, scale), (None, torch.ones_like(scale))):
        encoder, marginal, z = Normal(mean, full), Normal(centre, 1.0), mean + full * noise
        assert_close(
            terms.divergence(mean - centre, given), kl_divergence(encoder, marginal).sum(1)
        )
        ratio = (encoder.log_prob(z) - marginal.log_prob(z)).sum(1)
        assert_close(terms.log_ratio(z - centre, noise, given), ratio)

    logits, labels = mean * 10**seed, torch.randint(5, (7,))
    log_p, one_hot = logits.log_softmax(1), F.one_hot(labels, 5)
    assert_close(terms.entropy(log_p), Categorical(logits=logits).entropy())
    assert_close(
        terms.cross_entropy(log_p, one_hot, 0), -Categorical(logits=logits).log_prob(labels)
    )
    smoothed = F.cross_entropy(logits, labels, reduction="none", label_smoothing=0.3)
    assert_close(terms.cross_entropy(log_p, one_hot, 0.3), smoothed)


def test_the_grid_of_these_tests_holds_every_objective():
    assert [head.objective for head in grid(**EVERY_OBJECTIVE)] == list(OBJECTIVES.modules)


@pytest.mark.parametrize("head", grid(**EVERY_OBJECTIVE), ids=lambda head: head.objective)
def test_the_one_loss_is_each_objective(head):
    data = blobs()
    weights = {k: v.double() for k, v in initial_weights(SHAPE, 12, 3, seed=0).items()}
    model = PlainHead(weights)
    if head.marginal != "class":
        del weights["class_means"]
    noise = torch.randn(50, 6, dtype=torch.float64, generator=torch.Generator().manual_seed(1))
    weight = terms.Coefficients(*coefficients([head], 1, CONFIG.epochs))
    ours = loss(Bank.stack([weights]), data.features[None], data.labels[None], noise[None], weight)
    assert_close(
        ours.loss.mean(), plain_loss(model, head, data.features, data.labels, noise, 1, CONFIG)
    )


@pytest.mark.parametrize(
    ("variance", "rate"), [("unit", "exact"), ("learned", "exact"), ("learned", "sampled")]
)
def test_a_head_trained_in_a_bank_matches_a_plain_loop(variance, rate):
    shape = SHAPE.model_copy(update={"variance": variance})
    config = CONFIG.model_copy(update={"vceb_rate": rate})
    data, heads = blobs(), grid(seeds=[3, 4], **EVERY_OBJECTIVE)
    trained = train(heads, shape, config)
    for head in heads:

        def batches_of(epoch, seed=head.seed):
            for rows, noise in batches([seed], epoch, 50, 16, 6, CPU):
                yield data.features[rows[0]], data.labels[rows[0]], noise[0].double()

        start = {k: v.double() for k, v in initial_weights(shape, 12, 3, head.seed).items()}
        plain = train_plainly(PlainHead(start), head, config, batches_of)
        logits = Bank.stack([trained[head.name]])(data.features)[0]
        assert_close(logits, plain(data.features), atol=1e-7, rtol=0)
        assert (logits.argmax(1) == data.labels).double().mean() > 0.6


@pytest.mark.parametrize("head", grid(vceb={"rho": [2]}), ids=lambda head: head.objective)
def test_a_wide_head_matches_a_plain_loop(head):
    data, shape = blobs(300, 260, 270, torch.float32), HeadConfig(variance="learned")
    config = TrainConfig(epochs=3, batch_size=64)
    ((_, trained),) = train_grid([head], data, shape, config)

    def batches_of(epoch):
        for rows, noise in batches([0], epoch, 300, 64, 260, CPU):
            yield data.features[rows[0]], data.labels[rows[0]], noise[0]

    start = initial_weights(shape, 260, 270, 0)
    plain = train_plainly(PlainHead(start), head, config, batches_of).state_dict()
    untrained = PlainHead(start).state_dict()
    for name, value in PlainHead(trained).state_dict().items():
        assert (value - plain[name]).norm() <= 1e-3 * (plain[name] - untrained[name]).norm(), name


def test_the_curve_holds_each_epochs_mean_terms():
    (head,), data = grid(svib={"beta": [0.05], "lambda": [1.5]})[1:], blobs()
    frozen = CONFIG.model_copy(update={"lr": 1e-30})
    curve = train([head], config=frozen)[head.name]["curve"]
    model = PlainHead({k: v.double() for k, v in initial_weights(SHAPE, 12, 3, 0).items()})
    for epoch, (total, fit, rate, spread) in enumerate(curve):
        draws = zip(*batches([0], epoch, 50, 16, 6, CPU), strict=True)
        rows, noise = (torch.cat(parts, 1)[0] for parts in draws)
        x, y = data.features[rows], data.labels[rows]
        assert_close(total, plain_loss(model, head, x, y, noise.double(), epoch, CONFIG))
        assert_close(rate, kl_divergence(Normal(*model.encode(x)), Normal(0, 1)).sum(1).mean())
        assert_close(total, fit + 0.05 * rate - 1.5 * spread)


def test_averaged_weights_are_the_weighted_mean_of_each_steps():
    heads, whole = grid(vib={"beta": [0.05]}), {"batch_size": 50}
    steps = [
        train(heads, config=CONFIG.model_copy(update=whole | {"epochs": n})) for n in range(1, 6)
    ]
    averaged = train(heads, config=CONFIG.model_copy(update=whole | {"epochs": 5, "average": 0.7}))
    shares = [0.7**age for age in (4, 3, 2, 1, 0)]
    for head, weights in averaged.items():
        for name in weights.keys() - {"curve"}:
            total = sum(s * step[head][name] for s, step in zip(shares, steps, strict=True))
            assert_close(weights[name], total / sum(shares))


def test_the_scale_starts_from_its_bias():
    weights = initial_weights(SHAPE.model_copy(update={"scale_bias": -5}), 12, 3, 0)
    _, scale = Bank.stack([weights]).encode(torch.zeros(1, 1, 12))
    assert_close(scale, F.softplus(torch.full((1, 1, 6), -5.0)))


def test_svib_with_lambda_zero_is_vib():
    trained = train(grid(vib={"beta": [0.05]}, svib={"beta": [0.05], "lambda": [0, 1]}))
    vib = trained["vib-beta0.05-seed0"]
    assert_close(trained["svib-beta0.05-lambda0-seed0"], vib, atol=1e-12, rtol=0)
    assert not torch.allclose(
        trained["svib-beta0.05-lambda1-seed0"]["mean_weight"], vib["mean_weight"]
    )


def test_a_head_depends_on_neither_its_bank_nor_global_state(monkeypatch):
    heads = grid(seeds=[0, 1, 2], **EVERY_OBJECTIVE)
    together = train(heads)
    torch.manual_seed(99)
    monkeypatch.setattr("svib.training.loop.CPU_BANK_WEIGHTS", 1)
    assert_close(train(heads[::-1]), together, atol=1e-9, rtol=0)


@pytest.mark.parametrize("beta", [1e38, 1e25], ids=["loss overflows", "gradient overflows"])
def test_a_head_that_diverges_fails_alone(beta):
    data = blobs(dtype=torch.float32)

    def run(betas):
        return {h.name: w for h, w in train_grid(grid(vib={"beta": betas}), data, SHAPE, CONFIG)}

    mixed = run([0.01, beta])
    assert mixed.pop(grid(vib={"beta": beta})[1].name) is None
    assert_close(mixed, run([0.01]), atol=1e-5, rtol=0)


def test_vceb_anneals_over_the_first_epochs():
    head = grid(vceb={"rho": 2})[1]
    weights = [head.weights(epoch, 100).rate for epoch in (0, 14, 28, 99)]
    assert weights == pytest.approx([0, math.exp(-2) / 2, math.exp(-2), math.exp(-2)])
    assert head.weights(0, 3).rate == math.exp(-2)


def test_initial_weights_are_xavier_with_relu_gain():
    weights = initial_weights(HeadConfig(), 300, 10, seed=0)
    torch.manual_seed(0)
    reference = torch.nn.init.xavier_uniform_(torch.empty(300, 300), gain=math.sqrt(2))
    assert_close(weights["hidden0_weight"].std(), reference.std(), rtol=0.01, atol=0)
    assert_close(weights["hidden0_weight"].max(), reference.max(), rtol=0.01, atol=0)
    assert not weights["hidden0_weight"].equal(weights["mean_weight"])
    assert not weights["mean_bias"].any()


def test_an_epoch_visits_each_example_once_with_fresh_standard_noise():
    first, second = (
        [
            torch.cat(parts, 1)
            for parts in zip(*batches([0, 1], epoch, 1001, 7, 20, CPU), strict=True)
        ]
        for epoch in (0, 1)
    )
    rows, noise = first
    assert rows.sort().values.equal(torch.arange(1001).expand(2, -1))
    assert (float(noise.mean()), float(noise.std())) == pytest.approx((0, 1), abs=0.02)
    for draw, later in zip(first, second, strict=True):
        assert not draw[0].equal(draw[1])
        assert not draw.equal(later)


def test_an_objective_with_a_knob_that_no_term_reads_is_refused():
    mine = replace(OBJECTIVES.find("vib", {}), knobs=("beta", "gamma"))
    with pytest.raises(UserError, match=r"mine\.gamma: sets no term"):
        validated(GridConfig, {"seeds": 0, "mine": {"beta": 1, "gamma": 1}}, {"mine": mine})


@pytest.mark.parametrize("head", grid(**EVERY_OBJECTIVE)[1:], ids=lambda head: head.objective)
def test_every_knob_changes_the_loss(head):
    for knob in head.knobs:
        other = replace(head, knobs=head.knobs | {knob: 0.123})
        assert not coefficients([head], 9, 10).equal(coefficients([other], 9, 10))
