import numpy as np
import pytest
import tensorflow as tf
from scipy import special
from small_models import IMAGES, make

from objectwise.apps import rc
from objectwise.models.core.noise import fixed_noise


@pytest.mark.parametrize("assignment", ["soft", "hard"])
def test_rc_equals_its_equations(assignment):
    lit = IMAGES[..., :1] > 127
    model = make("ReconstructionClustering", lit, num_slots=4, assignment=assignment)
    found = model(lit.astype("float32"))
    encoder, encoder_bias, decoder, decoder_bias = model.autoencoder.get_weights()
    x, shares = lit.reshape(5, 1, -1), abs(fixed_noise(model.start_noise(), 1))
    shares = shares / shares.sum(1, keepdims=True)
    for _ in range(2):
        means = special.expit(np.tanh((shares * x) @ encoder + encoder_bias) @ decoder + decoder_bias)
        likelihood = np.where(x, means, 1 - means)
        posterior = likelihood / likelihood.sum(1, keepdims=True)
        shares = posterior if assignment == "soft" else posterior == posterior.max(1, keepdims=True)
    np.testing.assert_allclose(found["masks"][:, 1:].numpy().reshape(5, 3, -1), shares * x, atol=1e-5)
    np.testing.assert_allclose(found["log_likelihood"], (posterior * np.log(likelihood)).sum((1, 2)), rtol=1e-5)


def test_rc_paper_presets_start_from_the_published_weights():
    model = rc.APP.presets["mnist_shape_paper"].make_model()
    model.build((None, 28, 28, 1))
    encoder, _, decoder, _ = model.autoencoder.get_weights()
    assert encoder.shape == (784, 250)
    np.testing.assert_allclose(
        [encoder.max(), decoder.max()], np.array([4 * 6**0.5, 1]) / (784 + 250) ** 0.5, rtol=0.01
    )


@pytest.mark.parametrize("fresh", [False, True])
def test_fresh_validation_noise_changes_with_the_step_alone(fresh):
    model = make("ReconstructionClustering", IMAGES, fresh_validation_noise=fresh)
    noise = {"corruption": fixed_noise(model.noise_spec({"image": IMAGES.shape[1:]})["corruption"], len(IMAGES))}
    batch = {"image": tf.constant(IMAGES)}
    first, again, later = (
        model.held_out_objective(batch, noise, tf.constant(step, tf.int64))["loss"] for step in (1, 1, 2)
    )
    np.testing.assert_array_equal(first, again)
    assert np.array_equal(first, later) != fresh
