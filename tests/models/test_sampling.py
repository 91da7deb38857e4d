"""Heads that predict by averaging samples."""

import numpy as np
import pytest
import torch
from builders import Pixels, attacked, proposals, still_correct, trained_heads
from scipy import stats

from svib.attacks.image.cw import CarliniWagner
from svib.attacks.image.fgs import Fgs
from svib.attacks.image.pgd import Pgd
from svib.attacks.text.deepwordbug import DeepWordBug
from svib.models import sampling
from svib.models.bank import Bank
from svib.models.classifier import Classifier, Classifiers
from svib.models.stored import head_bytes, head_file, load_head
from svib.training.predictions import predict


def coin(samples):
    """The latent is its one feature plus unit noise, and the second logit is the latent."""
    layers = {"mean_weight": [[1.0]], "mean_bias": [0.0], "classifier_weight": [[0.0, 1.0]]}
    layers |= {"classifier_bias": [0.0, 0.0], "samples": samples}
    return Bank.stack([{name: torch.tensor(value) for name, value in layers.items()}])


@pytest.fixture(scope="module")
def heads(digits):
    return trained_heads(Pixels(784), digits["train"][:500], 10, predict=2, variance="learned")


def test_one_sample_errs_as_often_as_the_normal_distribution_says():
    features = torch.full((4000, 1), 0.5)
    torch.manual_seed(0)
    for logits in (
        sampling.eval_logits(coin(1), features, np.arange(4000)),
        sampling.sampled_logits(coin(1), features),
    ):
        assert float(logits.argmax(-1).float().mean()) == pytest.approx(
            stats.norm.cdf(0.5), abs=0.02
        )


def test_many_samples_average_probabilities_and_so_does_the_attackers_view():
    exact = stats.norm(1.5).expect(lambda z: stats.logistic.cdf(z))
    features = torch.tensor([[1.5]])
    judged = sampling.eval_logits(coin(20_000), features, np.arange(1))
    averaged = sampling.expected(sampling.attack_logits(coin(12), features))
    for logits in (judged, averaged):
        assert float(logits.exp()[0, 0, 1]) == pytest.approx(exact, abs=0.01)


def test_only_bottleneck_heads_sample_and_storage_remembers_it(heads, tmp_path):
    pixels = torch.rand(3, 1, 28, 28)
    for name, weights in heads.items():
        head_file(tmp_path, name).write_bytes(head_bytes(weights))
        classifier = Classifier(Pixels(784), Bank.stack([load_head(tmp_path, name)]))
        assert classifier(pixels).equal(classifier(pixels)) == name.startswith("mle")


def test_epsilon_zero_gives_the_recorded_clean_predictions(heads, digits):
    test, backbone = digits["test"][:200], Pixels(784)
    records = attacked(
        Fgs(epsilon=0, examples=200, heads="all"), Classifiers(backbone, heads), test
    )
    features = torch.tensor(test.values.reshape(200, -1) / 255, dtype=torch.float32)
    for name, rows in records.groupby("head"):
        assert list(rows["prediction"]) == list(
            predict(heads[name], test, features, True)["prediction"]
        )


def test_the_attacker_never_sees_the_judges_noise(heads, digits, monkeypatch):
    monkeypatch.setattr("svib.models.classifier.eval_logits", None)
    config = Pgd(epsilon=0.05, steps=3, examples=5, heads="all")
    assert len(proposals(config, Classifiers(Pixels(784), heads), digits["test"][:5])) == 15


def test_noise_does_not_pass_for_robustness_to_pgd_or_cw(heads, digits):
    classifiers = Classifiers(Pixels(784), heads)
    pgd = attacked(
        Pgd(epsilon=0.3, steps=30, examples=60, heads="all"), classifiers, digits["test"]
    )
    assert still_correct(pgd).groupby(pgd["head"]).mean().max() <= 0.05
    config = CarliniWagner(target=8, searches=5, steps=100, lr=0.05, examples=60, heads="all")
    cw = attacked(config, classifiers, digits["test"]).dropna(subset="distance")
    # Stopping at the expectation's boundary would succeed half of the time.
    assert (cw["prediction"] == 8).groupby(cw["head"]).mean().min() > 0.7


def test_noise_does_not_pass_for_robustness_to_a_word_search(tuned_bert, reviews):
    backbone, by_mean = tuned_bert
    name = "vib-beta0.01-seed1"
    classifiers = Classifiers(
        backbone, {"mean": by_mean[name], "sampled": by_mean[name] | {"samples": torch.tensor(12)}}
    )
    records = attacked(
        DeepWordBug(max_edits=500, examples=20, heads="all"), classifiers, reviews["test"]
    )
    left = still_correct(records).groupby(records["head"]).mean()
    assert left["sampled"] <= left["mean"] + 0.1
    assert records.groupby("head")["distance"].mean().idxmax() == "sampled"
