"""The votes of `VotingAffinity`: their targets, their election, and the model in Keras."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from random_dinov2 import write_dinov2

from objectwise import models
from objectwise.models.segmentation.photos.voting import _closer, _election, _objective


def blocks(*spans, size=(16, 24)):
    masks = np.zeros((len(spans), *size), np.float32)
    for mask, (top, bottom, left, right) in zip(masks, spans, strict=True):
        mask[top:bottom, left:right] = 1
    return masks


def test_a_voters_target_is_its_own_objects_mask_and_box():
    label = np.zeros((1, 12, 24), np.uint8)
    label[0, 3:9, 6:15], label[0, :3, 18:] = 4, 9
    masks, boxes = _objective._objects_under(tf.constant(label), tf.constant([[9, 4]]))
    np.testing.assert_allclose(boxes[0], [[0, 3, 0.5, 4], [0.5, 1, 1.5, 2.5]])
    np.testing.assert_array_equal(masks[0], blocks((0, 1, 6, 8), (1, 3, 2, 5), size=(4, 8)))


@pytest.mark.parametrize(
    ("spans", "scores", "kept"),
    [
        ([(2, 14, 2, 22), (2, 14, 2, 12), (2, 14, 12, 22)], [0.55, 0.5, 0.5], {1, 2}),  # A pair, and not its clump.
        ([(2, 14, 2, 22), (4, 7, 4, 8)], [0.95, 0.5], {0}),  # An animal, and not its eye.
        ([(0, 16, 0, 24), (4, 7, 4, 8)], [0.95, 0.5], {1}),  # A sweet, and not the table.
        ([(2, 8, 2, 8), (9, 15, 9, 15)], [0.5, 0.2], {0}),
    ],
)
def test_the_election_keeps_single_whole_objects(spans, scores, kept):
    masks = blocks(*spans)
    chosen = _election.elected(_election.Rough(tf.constant(masks), tf.constant(scores)), 0.25).masks.numpy()
    assert {index for index, mask in enumerate(masks) for other in chosen if (mask == other).all()} == kept


def test_tiles_add_each_small_object_once_and_whole():
    picture = np.zeros((400, 600, 3), np.uint8)
    for number, (row, column) in enumerate(np.mgrid[15:400:47, 15:600:47].reshape(2, -1).T, 1):
        picture[row : row + 8, column : column + 8] = number

    def look(tile):  # It sees nothing in the whole picture.
        numbers = tf.cast(tile[..., 0], tf.int32) * tf.cast(tf.shape(tile)[1] < 600, tf.int32)
        is_there = tf.math.bincount(numbers, minlength=256)[1:] > 0
        return {"segmentation": numbers, "scores": tf.cast(is_there, tf.float32), "vectors": tf.zeros((255, 1))}

    areas = _closer.areas_of(_closer.with_closer_looks(look, tf.constant(picture), 100, 14, 1, 0.3)).numpy()
    assert areas[areas > 0].tolist() == [64] * picture.max()


@pytest.mark.slow
def test_fit_teaches_it_to_part_look_alikes_and_a_keras_file_keeps_that(tmp_path):
    model = models.VotingAffinity(4, 16, backbone=write_dinov2(tmp_path / "tiny"), patches=36, closer_looks=0)
    label = np.zeros((2, 84, 84), np.uint8)
    label[:, 28:56, 14:42], label[:, 28:56, 42:70] = 1, 2
    image = np.where(label[..., None], np.uint8([255, 0, 0]), np.uint8(110))
    model.compile(keras.optimizers.Adam(0.01))
    model.fit({"image": image.repeat(60, 0), "label": label.repeat(60, 0)}, batch_size=2, epochs=2, verbose=0)
    model.save(tmp_path / "model.keras")
    found = keras.saving.load_model(tmp_path / "model.keras").predict(image[:1], verbose=0)
    assert 0 != found["segmentation"][0, 42, 28] != found["segmentation"][0, 42, 56] != 0
    np.testing.assert_array_equal(found["masks"].argmax(axis=1), model(image[:1])["segmentation"])
