import numpy as np
import pytest
import tensorflow as tf
from scipy import stats
from small_models import CLIPS, make

from objectwise.models.counting.base import Objects
from objectwise.models.counting.sqair import _joined


def test_new_objects_take_free_slots_and_new_identities():
    slots = make("Sqair", num_objects=3).empty(1)
    slots = slots._replace(
        presence=tf.constant([[[0.0], [1], [0]]]), identity=slots.identity + 2, issued=slots.issued + 4
    )
    new = Objects(tf.constant([[[1.0], [1], [0]]]), tf.zeros((1, 3, 4)), tf.constant([[[7.0], [8], [9]]]))
    joined = _joined(slots, new)
    assert [x[0, :, 0].numpy().tolist() for x in (joined.identity, joined.what, joined.issued)] == [
        [5, 2, 6],
        [7, 0, 8],
        [6] * 3,
    ]


@pytest.mark.parametrize("guided", [False, True])
def test_sqairs_stream_equals_its_training_pass_without_noise(guided):
    model, clips = make("Sqair", guided=guided), tf.constant(CLIPS)
    outputs, weighed = model(clips), model.weigh(clips, tf.zeros((2, 2, *model.particle_noise().shape)))
    assert outputs["identities"].numpy().tolist() == [[[1, 2]] * 2] * 2
    np.testing.assert_allclose(
        weighed.log_pixels, stats.norm.logpdf(CLIPS, outputs["reconstruction"], 0.3).sum((1, 2, 3, 4)), rtol=1e-4
    )
    assert (weighed.found.numpy().tolist(), weighed.present.numpy().tolist()) == ([2, 2], [4, 4])


@pytest.mark.parametrize(("penalty", "count"), [(0.0, 2), (25.0, 0)])
def test_the_entering_penalty_spares_the_first_frame(penalty, count):
    model = make("Sqair", guided=False, staying_bias=-25.0, entering_penalty=penalty)
    assert model(tf.constant(CLIPS))["presence"].numpy().sum(axis=-1).tolist() == [[2, count]] * 2
