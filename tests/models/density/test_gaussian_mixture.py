import numpy as np
import pytest
import tensorflow as tf
from scipy import stats
from small_models import evidence, make, uniform

from objectwise.data.generators import mixture


def test_the_mixture_equals_scipy_and_its_data():
    model = make("GaussianMixture", num_clusters=20, highest=190.0, adverse_start=True)
    np.testing.assert_allclose(np.diff(model.log_prior()), -1, atol=1e-5)
    model.theta.assign(2 * np.log(mixture.WEIGHTS))
    examples = list(mixture.values(np.random.default_rng(0), 5000))
    values, posteriors = (np.stack([example[key] for example in examples]) for key in ("value", "posterior"))
    joint = (np.arange(20) + 5) / 290 * stats.norm.pdf(values, 10 * np.arange(20), 5)
    np.testing.assert_allclose(posteriors, joint / joint.sum(1, keepdims=True), atol=1e-5)
    np.testing.assert_allclose(posteriors.mean(0), mixture.WEIGHTS, atol=0.01)
    outputs = model(values)
    np.testing.assert_allclose(outputs["log_likelihood"], np.log(joint.sum(1)), rtol=1e-4)
    np.testing.assert_allclose(evidence(model, values[:3]), np.log(joint[:3].sum(1)), atol=0.12)
    of_data, dreamt = (
        np.sum(posteriors * np.log(outputs["posterior"]), axis=1),
        model.dream(uniform(5000, 1, 2)).numpy(),
    )
    assert abs(dreamt.mean() - of_data.mean()) < 4 * np.sqrt((dreamt.var() + of_data.var()) / 5000)


@pytest.mark.parametrize("estimator", ["dvae", "dvae_plus"])
def test_a_discrete_vaes_bound_equals_an_integral_over_its_bits(estimator):
    model = make("GaussianMixture", num_clusters=3, lowest=0.0, highest=20.0, estimator=estimator, sharpness=4.0)
    model.theta.assign([1.0, -1.0, 0.5])
    value = tf.constant([[12.0]])
    prior, q = ([x[0], x[1] / (1 - x[0])] for x in (model(value)[key][0].numpy() for key in ("prior", "posterior")))
    grid = (np.arange(400) + 0.5) / 400
    on = np.exp(4 * grid) / np.exp(4 * grid).sum()

    def log_density(first, second):
        return stats.norm.logpdf(12, 10 * ((1 - first) + (1 - first) * (1 - second)), 5)

    if estimator == "dvae":
        places, masses = np.r_[0, grid], [np.r_[1 - x, x * on] for x in q]
        divergence = sum(stats.entropy([a, 1 - a], [b, 1 - b]) for a, b in zip(q, prior, strict=True))
        expected = masses[0] @ log_density(places[:, None], places) @ masses[1] - divergence
    else:  # So many particles give the smoothed model's evidence.
        masses = [(1 - x) * on[::-1] + x * on for x in prior]
        expected = np.log(masses[0] @ np.exp(log_density(grid[:, None], grid)) @ masses[1])
    assert float(model.smoothed_bound(value, uniform(40_000, 1, 1, 3))[0]) == pytest.approx(expected, abs=0.02)
