"""The discrete VAE's estimates and gradients, against enumeration."""

import itertools

import numpy as np
import pytest
import tensorflow as tf
from scipy import special
from small_models import BITS, batch_and_noise, make, normal

from objectwise.models.core.base import graph_function


def coupled(bits, strength=1.0, **settings):
    model = make("DiscreteVae", bits=bits, **settings)
    model.machine.set_weights([strength * normal(bits // 2, bits // 2), normal(2, bits // 2, seed=1)])
    return model


def every_code(model):
    """Returns all codes, and the logarithms of their probabilities times Z."""
    codes, (couplings, biases) = np.float32(list(itertools.product((0, 1), repeat=model.bits))), model.machine.weights
    left, right = np.split(codes, 2, axis=1)
    return codes, np.einsum("ni,ij,nj->n", left, couplings, right) + codes @ np.ravel(biases)


@pytest.mark.parametrize(("bits", "strength"), [(4, 2.0), (16, 1.0)])
def test_the_partition_functions_estimate_is_that_of_enumeration(bits, strength):
    model = coupled(bits, strength)
    assert float(graph_function(model.log_partition)()) == pytest.approx(
        special.logsumexp(every_code(model)[1]), abs=0.05
    )


def test_the_prior_draws_codes_as_often_as_the_machine_says():
    model, count = coupled(4), 4000
    codes, log_odds = every_code(model)
    drawn = graph_function(model.sample)(tf.range(count))["latent"][:, :4].numpy() > 0
    shares = (drawn[:, None] == codes).all(axis=-1).mean(axis=0)
    np.testing.assert_allclose(shares, special.softmax(log_odds), atol=4 * 0.5 / count**0.5)


def test_the_likelihoods_of_all_images_sum_to_one():
    images = np.float32(list(itertools.product((0, 1), repeat=2))).reshape(4, 1, 2, 1)
    model = coupled(4, 0.5, inputs=images)
    found = graph_function(lambda: model.evidence(tf.constant(images), 20_000, tf.constant([0, 0]), 20_000))()
    assert np.exp(found.log_likelihood).sum() == pytest.approx(1, abs=0.05)


def test_the_gradient_of_the_bits_divergence_is_that_of_its_expectation():
    model = coupled(2, gaussian_layers=0, inputs=BITS)
    model.machine.couplings.assign([[3.0]])
    for weight in model.posteriors[1].weights:  # So that the second bit depends much on the first.
        weight.assign(3 * weight)
    observed, bias = tf.reshape(BITS[:1], (1, -1)), model.posteriors[0].stack[-1].bias
    quantiles = special.ndtri((np.arange(20_000, dtype=np.float32) + 0.5) / 20_000)
    noise = tf.tile(quantiles[:, None, None], (1, 1, 2))

    def mean_divergence():
        return tf.reduce_mean(model._bits_kl(model._inferred(observed, noise)))

    with tf.GradientTape() as tape:
        divergence = mean_divergence()
    found, values = tape.gradient(divergence, bias.value), []
    for shift in (0.1, -0.1):
        bias.assign([shift])
        values.append(float(mean_divergence()))
    assert abs(found[0]) > 0.1
    assert float(found[0]) == pytest.approx((values[0] - values[1]) / 0.2, abs=0.01)


def test_the_machines_gradient_is_that_of_the_bound():
    model = coupled(4, gibbs_sweeps=20)
    batch, noise = batch_and_noise(model, np.repeat(BITS[:1], 4000, axis=0))
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean(model.objective(batch, noise, tf.constant(0, tf.int64))["loss"])
    codes, log_odds = every_code(model)
    inferred = model._inferred(model.observe(batch["image"], noise), noise["particles"][None, :, 0]).bits[0]
    expected = special.softmax(log_odds) @ codes - np.mean(inferred, axis=0)
    np.testing.assert_allclose(np.ravel(tape.gradient(loss, model.machine.biases.value)), expected, atol=0.04)
