"""The estimates against closed forms, on Gaussian data through a linear encoder."""

import math

import numpy as np
import pytest
import torch
from scipy.special import entr, expit
from scipy.stats import norm

from svib.models.bank import Bank
from svib.training.information import information

COUNT = 40_000


def estimates(shift, gain, scale, slope, prior=0.5, centres=None, noisy=True):
    """X is N(+-shift, 1), Z is N(gain X, scale^2), and the log-odds are slope Z + the prior's."""
    labels = (torch.arange(COUNT) < prior * COUNT).long()
    x = shift * (2 * labels - 1) + torch.randn(COUNT, generator=torch.Generator().manual_seed(0))
    weights = {
        "mean_weight": [[gain]],
        "mean_bias": [0.0],
        "classifier_weight": [[0.0, slope]],
        "classifier_bias": [0.0, math.log(prior / (1 - prior))],
    }
    if scale != 1:
        weights |= {"scale_weight": [[0.0]], "scale_bias": [math.log(math.expm1(scale))]}
    if centres:
        weights["class_means"] = [[-centres], [centres]]
    head = Bank.stack([{name: torch.tensor(value) for name, value in weights.items()}])
    return {k: v.mean() for k, v in information(head, x[:, None], labels, noisy).items()}


def binary_entropy(p):
    return entr(p) + entr(1 - p)


def truth(mean, deviation, slope, prior):
    """H(prediction | Z) and H(prediction | Y) for Z given Y as N(+-mean, deviation^2)."""

    def p(z):
        return expit(slope * z + math.log(prior / (1 - prior)))

    classes = [(1 - prior, norm(-mean, deviation)), (prior, norm(mean, deviation))]
    given_z = sum(share * z.expect(lambda z: binary_entropy(p(z))) for share, z in classes)
    return given_z, sum(share * binary_entropy(z.expect(p)) for share, z in classes)


@pytest.mark.parametrize("gain", [0.3, 0.8, 0.95])
def test_the_rate_is_the_channels_information_where_the_marginal_is_exact(gain):
    scale = math.sqrt(1 - gain**2)
    exact = 0.5 * math.log(1 + gain**2 / scale**2)
    assert estimates(0, gain, scale, 1.0)["xz_upper"] == pytest.approx(exact, rel=0.02)
    wide = estimates(0, 2 * gain, 2 * scale, 1.0)["xz_upper"]
    assert wide == pytest.approx(exact + 1.5 - math.log(2), rel=0.02)


@pytest.mark.parametrize(
    ("shift", "gain", "scale", "prior"), [(1, 1.0, 1, 0.5), (2, 0.5, 0.4, 0.5), (1.5, 2.0, 1, 0.2)]
)
def test_with_bayes_classifier_the_bound_on_the_label_is_tight(shift, gain, scale, prior):
    variance = gain**2 + scale**2
    slope = 2 * gain * shift / variance
    given_z, given_y = truth(gain * shift, math.sqrt(variance), slope, prior)
    about_label = binary_entropy(prior) - given_z
    found = estimates(shift, gain, scale, slope, prior, centres=gain * shift)
    assert found["zy_lower"] == pytest.approx(about_label, abs=0.007)
    assert found["entropy_given_z"] == pytest.approx(given_z, abs=0.005)
    assert found["entropy_given_y"] == pytest.approx(given_y, abs=0.005)
    rate = 0.5 * (variance - 1) - math.log(scale) + binary_entropy(prior)
    assert found["xz_upper"] == pytest.approx(rate, rel=0.02)
    assert found["xz_upper"] > 0.5 * math.log(variance / scale**2) + about_label


def test_an_overconfident_decoder_loosens_the_bound_and_opens_the_gap():
    best, sure = (estimates(1, 1.0, 1, slope) for slope in (1.0, 10.0))
    assert sure["zy_lower"] < best["zy_lower"] - 0.1
    found = sure["entropy_given_z"], sure["entropy_given_y"]
    assert found == pytest.approx(truth(1, math.sqrt(2), 10, 0.5), abs=0.007)
    assert found[1] - found[0] > 2 * (best["entropy_given_y"] - best["entropy_given_z"])


def test_without_noise_only_the_rate_is_unbounded():
    found = estimates(1, 1.0, 1, 2.0, noisy=False)
    assert found["xz_upper"] == np.inf
    assert found["zy_lower"] == pytest.approx(math.log(2) - truth(1, 1, 2, 0.5)[0], abs=0.007)
