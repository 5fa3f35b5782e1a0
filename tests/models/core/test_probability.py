import numpy as np
from scipy import special, stats
from small_models import normal

from objectwise.models.core import probability


def test_log_probabilities_equal_scipys():
    logits, bits = 4 * normal(3, 5), np.float32(normal(3, 5, seed=1) > 0)
    expected = stats.bernoulli.logpmf(bits, special.expit(np.float64(logits))).sum(-1)
    np.testing.assert_allclose(probability.bernoulli_log_prob(logits, bits), expected, rtol=1e-5)
    expected = stats.norm.logpdf(logits, bits, 0.7).sum(-1)
    np.testing.assert_allclose(probability.normal_log_prob(logits, bits, 0.7), expected, rtol=1e-5)


def test_the_divergence_from_the_prior_equals_quadrature():
    posterior = stats.norm(0.8, 0.3)
    expected = posterior.expect(lambda x: posterior.logpdf(x) - stats.norm.logpdf(x))
    np.testing.assert_allclose(probability.kl_from_prior(0.8, 0.3), expected, rtol=1e-5)


def test_normal_noise_makes_bernoulli_samples():
    ones = probability.sample_bernoulli(special.logit(np.float32(0.2)), normal(10_000))
    np.testing.assert_allclose(np.mean(ones), 0.2, atol=4 * 0.4 / 100)
