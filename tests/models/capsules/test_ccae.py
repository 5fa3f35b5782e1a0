import numpy as np
import pytest
import tensorflow as tf
from small_models import normal

from objectwise import models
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
