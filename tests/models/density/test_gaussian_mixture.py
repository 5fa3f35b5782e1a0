import numpy as np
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
