import numpy as np
import tensorflow_probability as tfp
from scipy import special, stats

from objectwise import models

tfd = tfp.distributions


def test_the_spatial_mixture_equals_scipy():
    rng = np.random.default_rng(0)
    logits, means, seen = rng.normal(size=(2, 3, 4)), rng.normal(size=(2, 3, 4, 2)), rng.normal(size=(2, 4, 2))
    mixture = models.SpatialMixture(logits, tfd.Normal(means, 0.5))
    masks = special.softmax(logits, axis=1)
    joint = masks * stats.norm.pdf(seen[:, None], means, 0.5).prod(-1)
    np.testing.assert_allclose(mixture.log_prob(seen), np.log(joint.sum(1)).sum(-1))
    np.testing.assert_allclose(np.exp(mixture.log_posterior(seen)), joint / joint.sum(1, keepdims=True))
    np.testing.assert_allclose(mixture.mean(), (masks[..., None] * means).sum(1))
    samples = mixture.sample(4000, seed=(1, 2)).numpy()
    assert (abs(samples.mean(0) - mixture.mean()) < 4 * samples.std(0) / np.sqrt(4000)).numpy().all()
