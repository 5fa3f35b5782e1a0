import itertools

import keras
import numpy as np
import pytest
import tensorflow as tf
from scipy import ndimage, special, stats
from small_models import normal, some_parts, unbuilt

from objectwise import models
from objectwise.apps import scae
from objectwise.layers.spatial_transformer import unit_points
from objectwise.models.capsules.base import ExplainedParts
from objectwise.models.capsules.scae.part_autoencoder import sobel_target
from objectwise.models.core.noise import draw_noise

STEP = tf.constant(0, tf.int64)


def test_the_pixels_likelihood_is_a_mixture_and_a_stride_estimates_it():
    image = np.random.default_rng(0).random((1, 6, 8, 3), "float32")
    model = models.PartAutoencoder(num_parts=3, filters=(4,), strides=(2,))
    parts = model(image)
    drawn = model.decoder(parts["part_poses"], parts["part_presence"], unit_points((6, 8)), parts["part_features"])
    densities = stats.norm.logpdf(image.reshape(1, 1, 48, 3), drawn["means"], 0.25).sum(axis=-1)
    expected = special.logsumexp(special.log_softmax(drawn["logits"], axis=1) + densities, axis=1).sum()
    corners = {"parts": tf.fill((4, 3), 0.5), "pixels": tf.constant([[0.2, 0.2], [0.2, 0.7], [0.7, 0.2], [0.7, 0.7]])}
    for model.pixel_stride in (1, 2):
        found = model.objective({"image": tf.constant(image.repeat(4, axis=0))}, corners, STEP)["log_likelihood"]
        assert np.mean(found) == pytest.approx(expected, rel=1e-4)


def test_a_window_follows_the_ink():
    image = np.zeros((2, 20, 30, 1), np.uint8)
    image[0, 4:9, 5:8] = image[1, 9:14, 20:23] = 255
    found = models.PartAutoencoder(num_parts=3, window=12)(image)
    np.testing.assert_allclose(*found["part_presence"], atol=1e-3)
    moved = (found["part_poses"][1] - found["part_poses"][0]).numpy()
    np.testing.assert_allclose(moved, [[[0, 0, 2 * 15 / 30], [0, 0, 2 * 5 / 20]]] * 3, atol=1e-3)


def test_training_draws_every_whole_shift():
    model, image = models.PartAutoencoder(num_parts=2, max_shift=2), np.zeros((400, 9, 7, 1), np.uint8)
    image[:, 4, 3] = 255
    model.build(image.shape)
    seen = model.seen_in_training(tf.constant(image), draw_noise(model.noise_spec({}), 400, tf.constant([0, 0])))
    _, rows, columns, _ = np.nonzero(seen.numpy() > 0.999)
    assert len(rows) == 400
    assert set(zip(rows - 4, columns - 3, strict=True)) == set(itertools.product(range(-2, 3), repeat=2))


def test_the_sobel_target_equals_scipys():
    image = np.random.default_rng(0).random((7, 9), "float32")
    edges = sum(ndimage.sobel(image, axis, mode="mirror") for axis in (0, 1))
    expected = abs(edges - np.median(edges))
    found = sobel_target(tf.constant(image[None, ..., None]))[0, ..., 0]
    np.testing.assert_allclose(found, expected / expected.max(), atol=1e-4)


@pytest.mark.parametrize("kind", ["set_transformer", "mlp"])
def test_an_absent_part_changes_no_object(kind):
    model, parts = models.ObjectAutoencoder(kind, centred=True), some_parts([1, 0.7, 1, 0])
    before, costs = model(parts), model.costs(parts, {})
    parts["part_poses"][:, 3] += 5
    parts["part_features"][:, 3] += 5
    for found, expected in ((model(parts), before), (model.costs(parts, {}), costs)):
        for key in found:
            np.testing.assert_allclose(found[key], expected[key], atol=1e-5, err_msg=key)


def test_the_parts_likelihood_equals_its_equation():
    model, parts = models.ObjectAutoencoder(), some_parts([1, 0.7, 1, 0.2])
    model(parts)
    decoded, found, _ = model._infer(parts, {})
    decoded = {key: value.numpy() for key, value in decoded.items()}
    scales = decoded["scales"][..., None, None] + 0.01
    densities = stats.norm.pdf(parts["part_poses"][:, None], decoded["votes"], scales).prod(axis=(-1, -2))
    weights = special.expit(decoded["logits"])[..., None] * special.expit(decoded["vote_logits"])
    expected = np.sum(parts["part_presence"] * np.log(1e-4 + np.sum(weights * densities, axis=1)), axis=1)
    np.testing.assert_allclose(found.log_likelihood, expected, rtol=1e-4)


@pytest.mark.parametrize("running", [False, True])
def test_sparsity_has_the_value_and_gradient_of_the_batchs_formula(running):
    weights = {"prior_within": 2.0, "prior_between": 30.0, "posterior_within": 0.7, "posterior_between": 0.2}
    model = models.ObjectAutoencoder(num_objects=4, num_classes=2, running_usage=running, **weights)
    model(some_parts([1] * 4))
    prior, shares = tf.sigmoid(normal(6, 4)), tf.nn.softmax(normal(6, 4, 5), axis=1)

    def entropy(weights):
        chances = weights / tf.reduce_sum(weights, axis=-1, keepdims=True)
        return -tf.reduce_sum(chances * tf.math.log(chances), axis=-1)

    if running:  # Once the running means have caught up, they stay, and the loss is the batch's.
        model.usage.assign(np.stack([np.mean(prior, 0) - 1 / 2, np.mean(shares, (0, 2)) - 1 / 4]) / 10)
    with tf.GradientTape(persistent=True) as tape:
        tape.watch([prior, shares])
        found = tf.reduce_mean(model.regularisation({"deformation": 0.0}, ExplainedParts(None, prior, shares)))
        expected = 2 * tf.reduce_mean((tf.reduce_sum(prior, 1) - 2) ** 2)
        expected += 30 * tf.reduce_mean((tf.reduce_mean(prior, 0) - 1 / 2) ** 2)
        expected += 0.7 * tf.reduce_mean(entropy(tf.reduce_sum(shares, 2)))
        expected -= 0.2 * entropy(tf.reduce_sum(shares / tf.reduce_sum(shares, (1, 2), keepdims=True), (0, 2)))
    assert float(found) == pytest.approx(float(expected), rel=1e-5)
    for source in (prior, shares):
        np.testing.assert_allclose(tape.gradient(found, source), tape.gradient(expected, source), atol=1e-5)
    if running:
        np.testing.assert_allclose(tape.gradient(found, model.usage), 0, atol=1e-5)


def test_the_objects_reach_the_parts_only_through_special_features():
    model, image = unbuilt("Scae"), tf.random.stateless_uniform((2, 8, 10, 1), (0, 0))
    model(image)
    noise = draw_noise(model.noise_spec({}), 2, tf.constant([0, 0]))
    with tf.GradientTape() as tape:
        upper = model.objective({"image": image}, noise, STEP)["part_log_likelihood"]
    head, planes = tape.gradient(upper, [model.parts.encoder.stack[-1].head.kernel, model.parts.decoder.planes])
    assert planes is None
    assert (np.abs(head).max(axis=(0, 1)) > 0).tolist() == [False] * 7 + [True] * 2


@pytest.mark.parametrize(
    "ablation",
    [
        {"posterior_within": 0.0, "posterior_between": 0.0},
        {"prior_within": 0.0, "prior_between": 0.0},
        {"object_noise": 0.0},
        {"part_noise": 0.0},
        {"similarity": True},
        {"deformations": False},
        {"pooling": "linear"},
        {"pooling": "average"},
        {"encoder_kind": "mlp"},
        {"feature_size": 0},
        {"sobel": True},
        {"alpha": False},
        {"mixing": "unbounded"},
        {"padding": "valid"},
    ],
    ids=str,
)
def test_each_ablation_changes_the_loss(ablation):
    def loss(**changes):
        keras.utils.set_random_seed(0)
        sizes = {"num_parts": 3, "filters": "4", "strides": "2", "depth": 1, "code_size": 4, "set_size": 4}
        weights = dict.fromkeys(("prior_within", "prior_between", "posterior_within", "posterior_between"), 1.0)
        model = scae.ScaeConfig(**sizes | weights | changes).make_model()
        model.build((None, 8, 10, 3))
        noise = draw_noise(model.noise_spec({}), 2, tf.constant([0, 0]))
        return model.objective({"image": tf.sigmoid(normal(2, 8, 10, 3))}, noise, STEP)["loss"].numpy()

    assert 1e-4 < abs(loss(**ablation) - loss()).max() < np.inf
