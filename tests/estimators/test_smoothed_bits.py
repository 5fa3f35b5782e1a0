"""The discrete VAEs' smoothed bits, against SciPy's truncated exponential."""

import numpy as np
import pytest
import tensorflow as tf
from scipy import special, stats

from objectwise import estimators

LOGITS = np.float32([-12, -2, 0, 0.7, 12])
UNIFORM = np.linspace(0.001, 0.999, 41, dtype="float32")[:, None]
ON = special.expit(np.float64(LOGITS))
every_sharpness = pytest.mark.parametrize("sharpness", [1.0, 10.0, 40.0])


def falling(sharpness):
    return stats.truncexpon(sharpness, scale=1 / sharpness)


@every_sharpness
def test_a_spike_and_an_exponential_invert_their_cdf(sharpness):
    values = estimators.spike_and_exponential(LOGITS, UNIFORM, sharpness).numpy()
    np.testing.assert_array_equal(values == 0, UNIFORM <= 1 - ON)
    np.testing.assert_allclose(1 - ON * falling(sharpness).cdf(1 - values), np.maximum(UNIFORM, 1 - ON), atol=1e-4)


@every_sharpness
def test_overlapping_exponentials_invert_their_cdf_and_have_its_density(sharpness):
    values, off = estimators.overlapping_exponentials(LOGITS, UNIFORM, sharpness).numpy(), falling(sharpness)
    np.testing.assert_allclose((1 - ON) * off.cdf(values) + ON * off.sf(1 - values), UNIFORM + 0 * ON, atol=1e-4)
    density = (1 - ON) * off.pdf(values) + ON * off.pdf(1 - values)
    np.testing.assert_allclose(
        estimators.overlapping_log_density(LOGITS, values, sharpness), np.log(density), atol=1e-4
    )


@pytest.mark.parametrize("smooth", [estimators.spike_and_exponential, estimators.overlapping_exponentials])
def test_the_gradient_of_their_mean_is_unbiased(smooth):
    logits, uniform = tf.constant([-1.0, 0.5, 99.0]), (np.arange(20_000)[:, None] + 0.5) / 20_000
    with tf.GradientTape() as tape:
        tape.watch(logits)
        means = tf.reduce_mean(smooth(logits, uniform, 5.0), axis=0)
    on, low = special.expit(logits), falling(5.0).mean()
    gap = 1 - low if smooth is estimators.spike_and_exponential else 1 - 2 * low
    np.testing.assert_allclose(tape.gradient(means, logits), on * (1 - on) * gap, atol=2e-3)
    with pytest.raises(ValueError, match="sharpness"):
        smooth(logits, uniform, 0.0)
