import keras
import numpy as np
import pytest
import tensorflow as tf
from scipy import special, stats

from objectwise import models
from objectwise.apps import nem
from objectwise.models.core.noise import draw_noise, fixed_noise

CLIPS = (np.random.default_rng(0).random((3, 4, 6, 9, 1)) < 0.3).astype("float32")
STILLS = CLIPS[:, 0]
SMALL = {"num_slots": 3, "iterations": 2, "state_size": 5, "hidden_size": 6, "filters": "2,3", "window": 4}


def built(kind, inputs, **settings):
    keras.utils.set_random_seed(0)
    model = kind(**SMALL | settings)
    model.build((None, *inputs.shape[1:]))
    return model


def noise_for(model, inputs):
    return draw_noise(model.noise_spec({model.input_key: inputs.shape[1:]}), len(inputs), tf.constant([0, 0]))


@pytest.mark.parametrize(("distribution", "scale"), [("bernoulli", 1), ("gaussian", 0.25**2)])
def test_small_m_steps_follow_the_gradient_and_never_lower_the_likelihood(distribution, scale):
    model = built(models.NeuralEm, STILLS, cell="gradient", pixel_distribution=distribution, noise_rate=0)
    cell, pixels = model.m_step.cell, tf.constant(STILLS.reshape(3, -1, 1))
    cell.learned_rate.assign(0.3)
    theta, likelihoods = tf.constant(np.random.default_rng(1).normal(size=(3, 2, 5)), tf.float32), []
    for _ in range(15):
        with tf.GradientTape() as tape:
            tape.watch(theta)
            likelihoods.append(model.mixture(model.m_step.draw(tf.sigmoid(theta))).log_prob(pixels))
        _, after = model.maximize(model.expect(tf.sigmoid(theta), theta, pixels), pixels, None, 0.0)
        np.testing.assert_allclose(after - theta, 0.3 * scale * tape.gradient(likelihoods[-1], theta), atol=1e-5)
        theta = after
    assert (np.diff(likelihoods, axis=0) > 0).all()


def test_rnn_em_and_its_loss_equal_their_equations():
    model = built(models.NeuralEmSequence, CLIPS, iterations=1, noise_rate=0.2, prior_weight=0.7, scored_steps=3)
    noise, network = noise_for(model, CLIPS), model.still.m_step
    (recurrent, bias), (out, out_bias) = network.cell.dense.get_weights(), network.decoder[0].get_weights()
    x, flipped = CLIPS.reshape(3, 4, 1, -1), noise["corruption"].numpy().reshape(3, 4, 1, -1) < 0.2
    shares, means, state, loss = abs(noise["start"].numpy()), 0, np.zeros((3, 2, 5)), 0
    shares /= shares.sum(1, keepdims=True)
    for step, (shown, target) in enumerate([(0, 0), (0, 1), (1, 2), (2, 3)]):
        errors = shares * (abs(x[:, shown] - flipped[:, step]) - means)
        state = special.expit(np.concatenate([errors, state], axis=-1) @ recurrent + bias)
        means = special.expit(state @ out + out_bias)
        likelihood = stats.bernoulli.pmf(x[:, target], means)
        shares = likelihood / likelihood.sum(1, keepdims=True)
        loss -= (step > 0) * (shares * np.log(likelihood) + 0.7 * (1 - shares) * np.log1p(-means)).sum((1, 2))
    np.testing.assert_allclose(model.objective({"frames": tf.constant(CLIPS)}, noise, 0)["loss"], loss, rtol=1e-4)


@pytest.mark.parametrize("network", ["mlp", "convolutional", "windowed"])
def test_a_stream_equals_the_clip_and_the_training_pass_and_never_sees_the_future(network):
    model = built(models.NeuralEmSequence, CLIPS, network=network, cell="relational", noise_rate=0, scored_steps=1)
    for weight in model.trainable_weights:  # Some start at 0, and would hide the rest.
        weight.assign_add(np.random.default_rng(0).normal(0, 0.1, weight.shape))
    whole, outputs = model(CLIPS), model.start(tf.constant(STILLS))
    for index in (1, 2, 3):
        before, outputs = outputs, model.step(tf.constant(CLIPS[:, index]), outputs["state"])
        np.testing.assert_allclose(outputs["masks"], whole["masks"][:, index], atol=1e-5)
        np.testing.assert_allclose(outputs["reconstruction"], before["prediction"], atol=1e-5)
    np.testing.assert_allclose(model.imagine(before["state"])["reconstruction"], before["prediction"], atol=1e-5)
    np.testing.assert_allclose(model.still(STILLS)["masks"], whole["masks"][:, 0], atol=1e-5)
    error = -stats.bernoulli.logpmf(CLIPS[:, 3], before["prediction"]).sum((1, 2, 3))
    np.testing.assert_allclose(outputs["prediction_error"], error, rtol=1e-3)

    pixels, start = tf.constant(CLIPS[:, 3].reshape(3, -1, 1)), fixed_noise(model.still.start_noise(), 1)
    trained = model.objective({"frames": tf.constant(CLIPS)}, {"start": tf.repeat(start, 3, axis=0)}, 0)["loss"]
    served = model.still.two_term_loss(model.still.expect(outputs["slots"][:, 1:], None, pixels), pixels)
    np.testing.assert_allclose(trained, served, rtol=1e-4)


def test_a_template_is_found_again_although_its_move_was_not_foreseen():
    clip = np.zeros((1, 3, 12, 14, 1), "float32")
    for index, (top, left) in enumerate([(3, 4), (5, 3), (4, 5)]):
        clip[0, index, top : top + 4, left : left + 4, 0] = np.tri(4)
    settings = {"network": "template", "pixel_distribution": "gaussian", "num_slots": 2, "noise_rate": 0}
    outputs = built(models.NeuralEmSequence, clip, **settings)(clip)
    np.testing.assert_allclose(outputs["slots"][0, 2, 1, -12 * 14 :], clip[0, 2].ravel(), atol=0.15)
    np.testing.assert_allclose(outputs["reconstruction"][:, 2], outputs["prediction"][:, 1], atol=1e-6)
    assert outputs["prediction_error"][0, 2] > 2


@pytest.mark.parametrize(
    "wrong", [{"cell": "gradient", "network": "windowed"}, {"network": "convolutional", "filters": "3;4"}]
)
def test_wrong_settings_are_refused(wrong):
    with pytest.raises(ValueError, match=list(wrong)[-1]):
        models.NeuralEm(**wrong)


@pytest.mark.parametrize(
    ("preset", "side", "filters", "grid", "units"),
    [
        ("flying_shapes_paper", 28, [32, 64, 32, 1], 7 * 7 * 64, 100),
        ("flying_mnist_paper", 24, [32, 64, 128, 64, 32, 1], 3 * 3 * 128, 250),
        ("balls_paper", 64, [16, 32, 64, 32, 16, 1], 8 * 8 * 64, 250),
    ],
)
def test_paper_presets_have_the_published_sizes(preset, side, filters, grid, units):
    model = nem.APP.presets[preset].make_model()
    model.build((None, None, side, side, 1))
    assert [w.shape[-1] for w in model.weights if w.shape[:2] == (4, 4)] == filters
    assert {(grid, 512), (512, grid), (units, 512)} <= {w.shape for w in model.weights}


def test_stages_add_digits():
    stages = nem.APP.presets["flying_mnist_staged_paper"].stages()
    assert [stage.split for stage in stages] == ["train_20_digits", "train_500_digits", "train"]
    assert 0 < stages[0].until < stages[1].until < stages[2].until


def test_the_convolutional_decoders_short_cut_equals_its_layers():
    network = built(models.NeuralEm, STILLS, network="convolutional").m_step
    rng = np.random.default_rng(0)
    network.set_weights([rng.normal(size=x.shape) for x in network.get_weights()])
    codes = tf.constant(rng.normal(size=(3, 2, 5)), tf.float32)
    by_layers = keras.Sequential(network.decoder)(tf.reshape(codes, (6, 5)))
    np.testing.assert_allclose(network.draw(codes), tf.reshape(by_layers, (3, 2, 54, 1)), atol=1e-4)


def test_a_coarse_mlp_reads_every_pixel_and_draws_straight_lines_between_its_points():
    model = built(models.NeuralEm, STILLS, network="mlp", coarseness=3, noise_rate=0)
    codes = np.random.default_rng(0).normal(size=(1, 2, SMALL["state_size"])).astype("float32")
    drawn = np.reshape(model.m_step.draw(codes), (2, 6, 9))  # From a grid of 2×3 points, at columns 0, 4 and 8.
    np.testing.assert_allclose(drawn, np.linspace(drawn[:, 0], drawn[:, -1], 6, axis=1), atol=1e-5)
    np.testing.assert_allclose(drawn[..., :5], np.linspace(drawn[..., 0], drawn[..., 4], 5, axis=2), atol=1e-5)
    assert not np.allclose(drawn[..., 4], (drawn[..., 0] + drawn[..., 8]) / 2, atol=1e-3)

    dots = np.eye(6 * 9 + 1, 6 * 9, dtype="float32").reshape(-1, 6, 9, 1)  # The last is blank.
    slots = np.asarray(model(dots)["slots"])
    assert (abs(slots[:-1] - slots[-1]).max((1, 2)) > 1e-4).all()
    with pytest.raises(ValueError, match="coarseness"):
        models.NeuralEm(coarseness=0)
