"""MCnet's loss, its recurrence, and its sizes."""

import numpy as np
import pytest
import tensorflow as tf
from small_models import SMALL, make

import objectwise
from objectwise.data.errors import UserError

NAME = "MotionContentNetwork"
CLIPS = SMALL[NAME][1]


def test_the_loss_is_the_squared_error_and_that_of_the_gradients():
    model = make(NAME, adversary_weight=0.0, future_frames=1, gradient_weight=0.5)
    errors = 1.7 * (model(CLIPS[:, :2])["next_frames"].numpy() - CLIPS[:, 2:])
    gradients = np.mean([abs(np.diff(errors, axis=axis)).mean() for axis in (2, 3)])
    loss = model.objective({"frames": tf.constant(CLIPS)}, {}, tf.constant(0, tf.int64))["loss"]
    assert np.mean(loss) == pytest.approx(np.mean(errors**2) + 0.5 * gradients, rel=1e-4)


def test_motion_comes_from_differences_alone_but_for_the_convlstm():
    for content in (True, False):
        model = make(NAME, content=content)
        dark, bright = (model(CLIPS + shift)["motion"] for shift in (0, 0.3))
        assert np.allclose(dark, bright, atol=1e-5) == content


def test_it_takes_any_size_and_predicts_as_far_as_it_is_asked():
    short, long = (make(NAME, future_frames=count) for count in (1, 4))
    clip = np.random.default_rng(0).random((1, 5, 11, 7, 1), "float32")
    assert long(clip)["next_frames"].shape == (1, 4, 11, 7, 1)
    np.testing.assert_allclose(long(clip)["next_frames"][:, :1], short(clip[:, -2:])["next_frames"], atol=1e-6)
    with pytest.raises(ValueError, match="needs 2 frames"):
        short(clip[:, :1])


@pytest.mark.slow
def test_a_loaded_model_continues_the_last_frames_of_a_stream():
    model = objectwise.load("mcnet_flying_mnist_paper_small")
    given, side = model.config.given_frames, model.config.image_height
    frames = np.random.default_rng(0).integers(256, size=(given + 3, side, side, 1), dtype=np.uint8)
    result = model(iter(frames))
    np.testing.assert_allclose(result.next_frames, 255 * model.keras_model(frames[None, 3:])["next_frames"][0], atol=1)
    assert result.plot().width > side
    with pytest.raises(UserError, match="fewer than"):
        model(frames[:1])
