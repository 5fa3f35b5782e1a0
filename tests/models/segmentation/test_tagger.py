import keras
import numpy as np
import pytest
import tensorflow as tf
from scipy import special, stats

from objectwise import models
from objectwise.apps import tagger
from objectwise.models.core.noise import draw_noise
from objectwise.models.segmentation.tagger.model import Groups

RNG = np.random.default_rng(0)
IMAGES = (RNG.random((4, 5, 6, 1)) < 0.4).astype("float32")
CLASSES = np.array([[1, 0, 0], [0, 0.5, 0.5], [0, 0, 0], [0, 0, 1]], "float32")


def built(**settings):
    keras.utils.set_random_seed(0)
    model = models.Tagger(**{"num_slots": 3, "iterations": 2, "widths": "8,4", "head_widths": "4"} | settings)
    model.build((None, *IMAGES.shape[1:]))
    return model


def noise_for(model):
    return draw_noise(model.noise_spec({}), len(IMAGES), tf.constant([0, 0]))


@pytest.mark.parametrize("distribution", ["bernoulli", "gaussian"])
def test_the_hints_and_the_cost_equal_their_equations(distribution):
    model, x = built(pixel_distribution=distribution, pixel_scale=0.5), IMAGES.reshape(4, 1, -1)
    drawn, logits = np.random.default_rng(1).normal(size=(2, 4, model.num_groups, 30)).astype("float32")
    masks = special.softmax(logits, axis=1)
    errors, ratios = model.hints(Groups(tf.constant(drawn[..., None]), np.log(masks), None), x[:, 0, :, None], 1)
    if model.binary:
        likelihoods = stats.bernoulli.pmf(x, 0.6 * special.expit(drawn) + 0.2)
        with tf.GradientTape() as tape:
            tape.watch(means := tf.sigmoid(drawn))
            lit = tf.reduce_sum(masks * (0.6 * means + 0.2), axis=1, keepdims=True)
            total = tf.math.log(x * lit + (1 - x) * (1 - lit))
        np.testing.assert_allclose(errors[..., 0], tape.gradient(total, means), atol=1e-4)
    else:
        likelihoods = stats.norm.pdf(x, drawn, np.hypot(0.2, 0.5))
        np.testing.assert_allclose(errors[..., 0], masks * (x - drawn), atol=1e-5)
    np.testing.assert_allclose(ratios, likelihoods / likelihoods.sum(1, keepdims=True), atol=1e-5)

    noise, cost = noise_for(model), 0
    for groups in model.iterate(model.corrupt(x[:, 0, :, None], noise["corruption"]), noise["start"], 2, None):
        own = groups.drawn[..., 0].numpy()
        each = stats.bernoulli.pmf(x, special.expit(own)) if model.binary else stats.norm.pdf(x, own, 0.5)
        cost -= np.log((np.exp(groups.log_masks) * each).sum(1)).mean(1) / 2
    np.testing.assert_allclose(model.objective({"image": tf.constant(IMAGES)}, noise, 0)["loss"], cost, rtol=1e-3)


def test_the_published_head_is_the_top_of_the_ladder_and_its_decoder_starts_there():
    model = built(num_classes=3, head="ladder", head_widths="6")
    assert {(4, 6), (6, 4)} <= {tuple(x.dense.kernel.shape) for x in model.network.ladder.down}
    outputs = model(IMAGES)
    np.testing.assert_allclose(outputs["slot_classes"], outputs["slots"], atol=1e-6)
    with pytest.raises(ValueError, match="head"):
        built(num_classes=3, head="ladder", mapping="texture")


@pytest.mark.parametrize("head", ["code", "ladder"])
def test_classes_pool_the_groups_without_no_class_and_unlabelled_images_cost_nothing(head):
    model = built(num_classes=3, head=head)
    outputs = model(IMAGES)
    totals = outputs["slot_classes"].numpy()[..., :3].sum(1)
    np.testing.assert_allclose(outputs["classes"], totals / totals.sum(1, keepdims=True), atol=1e-5)
    terms = model.objective({"image": tf.constant(IMAGES), "classes": CLASSES}, noise_for(model), 0)
    assert (terms["class_cost"].numpy() > 0).tolist() == [True, True, False, True]


def test_removing_a_group_leaves_the_other():
    model = built(num_slots=2)
    outputs = model(IMAGES)
    kept = np.clip(outputs["group_pixels"].numpy()[range(4), [1, 0, 1, 1]], 0, 1)
    np.testing.assert_allclose(model.without(outputs, tf.constant([0, 1, 0, 0])), kept, atol=1e-6)
    np.testing.assert_allclose(model.without(outputs, tf.constant([-1] * 4)), outputs["reconstruction"], atol=1e-5)


def test_batch_norm_moves_its_averages_only_in_training_and_serves_with_them():
    model = built(normalization="batch")
    inputs, before = ({"image": tf.constant(IMAGES)}, noise_for(model), 0), model.get_weights()
    model.held_out_objective(*inputs)
    assert all((old == new).all() for old, new in zip(before, model.get_weights(), strict=True))
    model.objective(*inputs)
    assert any((old != new).any() for old, new in zip(before, model.get_weights(), strict=True))
    np.testing.assert_allclose(model(IMAGES[:1])["masks"], model(IMAGES)["masks"][:1], atol=1e-5)


@pytest.mark.parametrize(
    ("preset", "side", "widths"),
    [("shapes_paper", 20, (2000, 1000, 500)), ("textured_mnist_paper", 28, (3000, 2000, 1000))],
)
def test_paper_presets_have_the_published_sizes(preset, side, widths):
    model = tagger.APP.presets[preset].make_model()
    model.build((None, side, side, 1))
    head = {(1000, 500), (500, 250), (250, 11)} if model.num_classes else set()
    assert {(4 * side**2, widths[0]), widths[:2], widths[1:], (widths[0], side**2)} | head <= {
        w.shape for w in model.weights
    }
    assert (model.num_groups, model.rounds) == (4, 3)


def test_the_slow_variance_starts_at_the_given_scale_and_follows_the_authors_curve():
    model = built(slow_scale=True, pixel_scale=0.2)
    groups = Groups(tf.zeros((1, 3, 30, 1)), tf.zeros((1, 3, 30)), None)
    np.testing.assert_allclose(model.mixture(groups, 0).components.scale, 0.2, rtol=1e-5)
    model.log_scales.assign([-3.0])
    np.testing.assert_allclose(model.mixture(groups, 0).components.variance(), -3 + 10**0.5, rtol=1e-5)


@pytest.mark.parametrize("channels", [1, 3])
def test_smooth_units_give_neighbouring_pixels_alike_masks(channels):
    def neighbours_correlation(smooth_units):
        keras.utils.set_random_seed(0)
        model = models.Tagger(num_slots=3, widths="32,8", normalization="batch", smooth_units=smooth_units)
        model.build((None, 14, 18, channels))
        pixels = tf.constant(np.random.default_rng(0).random((4, 14 * 18, channels), "float32"))
        last = model.iterate(pixels, noise_for(model)["start"], 2, None, training=True)[-1]
        masks = np.exp(last.log_masks).reshape(4, 3, 14, 18)
        masks -= masks.mean((2, 3), keepdims=True)
        return np.corrcoef(masks[:, :, 1:].ravel(), masks[:, :, :-1].ravel())[0, 1]

    assert abs(neighbours_correlation(0)) < 0.1
    assert neighbours_correlation(12) > 0.3


@pytest.mark.parametrize("smooth_units", [-1, 8])
def test_smooth_units_must_leave_some_to_draw_with(smooth_units):
    with pytest.raises(ValueError, match="smooth_units must be from 0 to 7"):
        built(smooth_units=smooth_units)


@pytest.mark.parametrize("mapping", ["texture", keras.layers.Conv2D(2, 1)])
def test_smooth_units_are_refused_where_they_would_do_nothing(mapping):
    with pytest.raises(ValueError, match='Only the "ladder" mapping has smooth_units'):
        models.Tagger(mapping=mapping, widths="8,4", smooth_units=2)
