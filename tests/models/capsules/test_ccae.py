import numpy as np
import pytest
import tensorflow as tf
from small_models import POINTS, batch_and_noise, make, normal

from objectwise import models
from objectwise.apps import ccae
from objectwise.models.capsules.ccae import placement


def test_the_search_finds_overlapping_shapes():
    shapes = np.array([[0, 1, 1j, 1 + 1j], [0, 1, 0.2 + 2j, -1 + 0.3j]])
    moved = shapes * [[0.7 + 0.2j], [-0.3 + 0.5j]] + [[0.1], [0.6 + 0.4j]]
    order, xy = np.random.default_rng(0).permutation(8), lambda z: np.float32(np.stack([z.real, z.imag], -1))
    found = placement.place(tf.constant(xy(shapes)), tf.constant(xy(moved.ravel()[order])[None]), tf.ones((1, 8)))
    assert np.argmax(found.fits[0], axis=1).tolist() == (order // 4).tolist()
    np.testing.assert_allclose(found.poses[0, 1], [[-0.3, -0.5, 0.6], [0.5, -0.3, 0.4]], atol=1e-5)


@pytest.mark.parametrize("settings", [{}, {"guided": True}, {"decoder_kind": "direct"}], ids=str)
def test_ccae_ignores_order_absent_points_and_units(settings):
    model, points, order = models.Ccae(depth=1, **settings), normal(2, 7, 2), [3, 6, 0, 5, 1, 4, 2]
    found = model.group(points, np.ones((2, 7), "float32"))
    others = np.concatenate([30 * points[:, order] + 100, np.full((2, 2, 2), np.nan, "float32")], axis=1)
    again = model.group(others, np.float32([[1] * 7 + [0] * 2] * 2))
    np.testing.assert_allclose(again["object_presence"], found["object_presence"], atol=1e-3)
    assert again["assignment"].numpy().tolist() == [[*row[order], -1, -1] for row in found["assignment"].numpy()]


def test_the_authors_sum_the_winners_losses_where_the_default_averages_them():
    def loss(**settings):
        model = make("Ccae", **settings)
        return model.objective(*batch_and_noise(model, POINTS), 0)["loss"].numpy()

    without = loss(winner_weight=0.0)
    averaged = loss() - without
    assert averaged.min() > 0.1
    np.testing.assert_allclose(loss(sum_winner_losses=True) - without, 3 * averaged, rtol=1e-4)


def test_the_paper_preset_starts_from_the_authors_scales():
    model = ccae.APP.presets["constellations_paper"].make_model()
    model.build((None, 11, 2))
    assert (model.prior_within, model.prior_between, model.point_range) == (0, 0, 1)
    assert model.decoder.narrow.kernel.shape == (3, 128, 32)
    assert 0.35 < abs(model.decoder.relations.numpy()[..., 4:]).max() <= 0.45
    # `ObjectDecoder` takes a fifth of what its head gives for a pose.
    assert 0.2 * model.decoder.heads[0].kernel.numpy()[..., :6].std() == pytest.approx(128**-0.5, rel=0.1)


def test_a_point_range_scales_every_scene_alike():
    model, wider = (make("Ccae", point_range=x) for x in (1.0, 20.0))
    wider.set_weights(model.get_weights())
    points, presence = np.tanh(normal(2, 7, 2)), np.ones((2, 7), "float32")
    found = model.group(points, presence)
    np.testing.assert_allclose(wider.group(20 * points, presence)["votes"], 20 * found["votes"], atol=1e-3)
    assert abs(model.group(points / 2, presence)["object_presence"] - found["object_presence"]).numpy().max() > 1e-4


@pytest.mark.parametrize(("point_gain", "told_apart"), [(1.0, False), (10.0, True)])
def test_a_point_gain_lets_layer_norm_tell_points_of_one_direction_apart(point_gain, told_apart):
    embedded = make("Ccae", point_gain=point_gain).encoder.embedding(np.float32([[[0.1, 0.2], [0.3, 0.6]]]))[0]
    assert (np.corrcoef(embedded)[0, 1] < 0.999) == told_apart
