import numpy as np
import pytest
import torch
from scipy import stats

import svib


def gaussians(random, examples, correlations, mixing):
    """A target and a source with these canonical correlations, each in coordinates of its own."""
    source, noise = random.normal(size=(2, examples, len(correlations)))
    target = correlations * source + np.sqrt(1 - correlations**2) * noise
    return [
        torch.tensor(side @ own + 3) for side, own in zip((target, source), mixing, strict=True)
    ]


def test_the_bound_is_the_entropy_plus_scipys_log_density():
    random = np.random.default_rng(0)
    (target, mean), variance = random.normal(size=(2, 50, 4)), random.uniform(0.1, 2, 4)
    expected = 1.5 + stats.norm.logpdf(target, mean, np.sqrt(variance)).sum(1).mean()
    found = svib.barber_agakov(*map(torch.tensor, (target, mean, variance)), 1.5)
    assert found.item() == pytest.approx(expected)


def test_only_the_true_decoder_reaches_the_mutual_information():
    random, rho = np.random.default_rng(0), np.array([0.9, 0.7, 0.95])
    target, source = (s - 3 for s in gaussians(random, 200_000, rho, [np.eye(3)] * 2))
    true, entropy = -0.5 * np.log(1 - rho**2).sum(), 3 * stats.norm.entropy()

    def bound(slope, variance):
        return svib.barber_agakov(
            target, source * torch.tensor(slope), torch.tensor(variance), entropy
        )

    assert bound(rho, 1 - rho**2) == pytest.approx(true, rel=0.005)
    assert bound(np.ones(3), 2 - 2 * rho) < 0.97 * true  # MIRO's identity mean, at its best.
    for _ in range(10):
        assert bound(random.uniform(0, 2, 3), random.uniform(0.05, 2, 3)) < true


@pytest.mark.parametrize("seed", range(3))
def test_a_fitted_decoder_stays_below_the_truth_and_within_two_percent(seed):
    random = np.random.default_rng(seed)
    rho, mixing = random.uniform(0.6, 0.98, 10), random.normal(size=(2, 10, 10))
    true = -0.5 * np.log(1 - rho**2).sum()
    # One sample's estimate is noisy, so it is the mean that lies below.
    found = [
        svib.fitted_bound(
            *gaussians(random, 1500, rho, mixing), *gaussians(random, 4000, rho, mixing)
        )
        for _ in range(20)
    ]
    assert 0.98 * true < np.mean(found) < true


def test_wide_unrelated_features_hold_no_information():
    pairs = torch.randn(4, 256, 512, generator=torch.Generator().manual_seed(0))
    assert svib.fitted_bound(*pairs) < 0


def test_a_copy_holds_more_than_a_noisy_one_and_dead_units_do_no_harm():
    fit, held, *noise = torch.randn(4, 400, 12, generator=torch.Generator().manual_seed(0))
    fit[:, 0] = held[:, 0] = 7
    copied = svib.fitted_bound(fit, fit, held, held)
    assert 0 < svib.fitted_bound(fit, fit + noise[0], held, held + noise[1]) < copied < np.inf
    assert svib.fitted_bound(fit, 0 * fit, held, 0 * held) < 0.1


def test_too_few_examples_are_refused():
    with pytest.raises(ValueError, match="needs 8 examples"):
        svib.fitted_bound(*torch.ones(4, 7, 2))
