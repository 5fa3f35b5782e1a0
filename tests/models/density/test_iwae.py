import numpy as np
import tensorflow as tf
from scipy import stats
from small_models import BITS, SPECKS, evidence, make, uniform

from objectwise.apps import iwae
from objectwise.runner.training.optimizers import Schedule


def test_the_autoencoders_likelihood_equals_quadrature():
    model, grid = make("ImportanceWeightedAutoencoder"), np.linspace(-8, 8, 801, dtype=np.float32)
    model.encoder.stack[-1].bias.assign([0.0, 2.0])  # Wider than the posterior, so that the weights vary little.
    likelihoods = stats.bernoulli.pmf(BITS[:, None], model.decode(grid[:, None])).prod(axis=(2, 3, 4))
    np.testing.assert_allclose(evidence(model, BITS), np.log(likelihoods @ stats.norm.pdf(grid) * 0.02), atol=0.03)


def test_binarisation_keeps_each_pixels_mean_and_samples_follow_their_seeds():
    model = make("ImportanceWeightedAutoencoder")
    bits = model.observe(tf.constant(SPECKS[:1].repeat(4000, axis=0)), {"thresholds": uniform(4000, 6)})
    np.testing.assert_allclose(np.mean(bits, axis=0), SPECKS[0].ravel() / 255, atol=4 * 0.5 / 4000**0.5)
    drawn = model.sample(tf.constant([3, 4, 3]))["image"].numpy()
    assert np.allclose(drawn[0], drawn[2])
    assert not np.allclose(drawn[0], drawn[1])


def test_the_papers_learning_rate_falls_after_1_4_13_epochs_and_so_on():
    schedule = Schedule(iwae.APP.presets["mnist_paper"])
    rates = [float(schedule(int(3000 * epoch))) for epoch in (0.9, 1, 3.9, 4, 1092, 1093, 3279)]
    np.testing.assert_allclose(rates, 1e-3 * 10 ** (-np.array([0, 1, 1, 2, 6, 7, 7]) / 7), rtol=1e-5)
