"""Tally's parts that need no trained weights."""

import itertools

import numpy as np
import pytest
import tensorflow as tf
import tensorflow_datasets as tfds
from scipy import ndimage
from skimage import draw

from objectwise.data import builders
from objectwise.data.generators.crowds import scenes
from objectwise.layers import FlowGrouping, FlowNetwork
from objectwise.metrics.overlaps import Overlaps, mean_best_overlap
from objectwise.models import Tally
from objectwise.models.core.tiles import in_tiles, window
from objectwise.models.instances import _objective
from objectwise.models.instances.targets import UNIT, targets_of


def touching_shapes():
    """A horseshoe, whose centroid is outside it, around a disc that touches it, and two bars side by side."""
    label = np.zeros((48, 70), np.int32)
    label[draw.disk((22, 22), 19)] = 300
    label[16:29, 22:] = 0
    label[draw.disk((22, 22), 11)] = 255
    label[3:44, 50:55], label[3:44, 55:61] = 1, 70_000
    return label


def fields_of(label):
    targets = targets_of(label) / UNIT
    return np.concatenate([18 * targets[..., :1] - 9, targets[..., 1:3]], axis=-1).astype(np.float32)


def test_steps_climb_the_heat_that_slow_diffusion_gives():
    inside = np.zeros((21, 31), bool)
    inside[draw.ellipse(10, 15, 6, 11, rotation=0.4)] = True
    heat = np.zeros(inside.shape)
    for _ in range(2000):
        heat = ndimage.convolve(heat, np.array([[0, 1, 0], [1, 0, 1], [0, 1, 0]]) / 4) * inside
        heat[10, 15] += 1
    inside[10, 15], found = False, fields_of(inside.astype(np.int32))[..., 1:]
    expected = np.stack(np.gradient(heat), axis=-1)[inside]
    np.testing.assert_allclose(found[inside], expected / np.linalg.norm(expected, axis=-1, keepdims=True), atol=0.01)


def test_ignored_pixels_have_no_weight():
    label = touching_shapes()
    label[40:] = -1
    np.testing.assert_array_equal(targets_of(label)[..., 3] == 0, label == -1)


def test_true_flows_are_grouped_into_the_true_objects():
    label = touching_shapes()
    found = FlowGrouping()(fields_of(label)[None])["segmentation"][0].numpy()
    assert found.max() == 4
    assert mean_best_overlap(Overlaps.of(label, found)) == 1


def test_each_picture_of_a_batch_numbers_any_number_of_objects_from_1():
    label = np.arange(1, 401, dtype=np.int32).reshape(20, 20).repeat(7, 0).repeat(7, 1)
    found = FlowGrouping()(np.stack([fields_of(label), fields_of(label * (label <= 3))]))["segmentation"]
    np.testing.assert_array_equal(found, [label, label * (label <= 3)])


@pytest.mark.parametrize("chosen", list(itertools.product([False, True], repeat=3)))
def test_mirrored_targets_are_the_targets_of_the_mirrored_label(chosen):
    label = np.zeros((24, 24), np.int32)
    label[draw.ellipse(9, 13, 4, 9, rotation=0.6)] = 1
    targets = tf.constant(targets_of(label)[None], tf.float32)
    pictures = tf.constant(label[None, ..., None].repeat(3, -1), tf.float32)
    pictures, targets = _objective._turned(pictures, targets, tf.constant([chosen]))
    np.testing.assert_allclose(targets[0], targets_of(pictures[0, ..., 0].numpy().astype(np.int32)), atol=1)


@pytest.mark.parametrize("size", [(150, 203), (97, 40), (1, 300)])
def test_tiles_give_what_the_whole_picture_gives(size):
    network, picture = FlowNetwork((4, 6)), tf.random.stateless_normal((*size, 3), (0, 0))
    whole = network(picture[None])[0]
    tiled = in_tiles(
        lambda start, end: network(window(picture, start, end)[None])[0],
        tf.constant(size),
        3,
        tf.float32,
        30,
        network.reach,
        network.stride,
    )
    np.testing.assert_allclose(tiled, whole, atol=1e-4)


@pytest.mark.parametrize("wrong", [{"threshold": 1.5}, {"diameter": -1}, {"tile": 8}, {"width": 0}])
def test_a_wrong_setting_is_named(wrong):
    with pytest.raises(ValueError, match=next(iter(wrong))):
        Tally(**wrong)


def test_the_builder_holds_the_generated_crowds(tmp_path):
    config = builders.scene_config(splits=("test",), count=12)
    builder = tfds.builder("objectwise_crowds", config=config, data_dir=tmp_path)
    builder.download_and_prepare()
    stored = list(builder.as_dataset("test").as_numpy_iterator())
    np.testing.assert_equal(stored, list(itertools.islice(scenes.generate("test"), 12)))
    assert max(scene["label"].max() for scene in stored) > 20
    assert not np.array_equal(stored[0]["image"], next(scenes.generate("train"))["image"])
