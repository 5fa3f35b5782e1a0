import keras
import numpy as np
import pytest

from objectwise import layers

if keras.backend.backend() != "tensorflow":
    pytest.skip("These take gradients with TensorFlow", allow_module_level=True)
import tensorflow as tf

WHOLE_PIXELS = {"box": [[[0, 0, 8, 4]]], "matrix": [[[[1, 0, 0], [0, 1, 0]]]]}
BETWEEN_PIXELS = {"box": [[[1.2, 0.4, 5.1, 2.9]]], "matrix": [[[[0.98, 0.02, 0.1], [-0.03, 1.02, 0.2]]]]}


@pytest.mark.parametrize("form", ["box", "matrix"])
@pytest.mark.parametrize("poses", [WHOLE_PIXELS, BETWEEN_PIXELS], ids=["whole", "between"])
@pytest.mark.parametrize("inverse", [False, True])
def test_a_shifts_gradient_equals_its_finite_difference(inverse, poses, form):
    """At whole pixels there is a kink, and the gradient is the slope towards the source's next pixel."""
    source, weights = np.random.default_rng(0).normal(size=(2, 1, 1, 4, 8, 1)).astype("float32")
    layer = (layers.InverseSpatialTransformer if inverse else layers.SpatialTransformer)((4, 8))
    rightwards = np.float32([1, 0, 0, 0] if form == "box" else [[0, 0, 0.25], [0, 0, 0]])

    def total(shift):
        pose = np.float32(poses[form]) + shift * rightwards
        return tf.reduce_sum(weights * layer(source if inverse else source[:, 0], pose))

    none, step = tf.constant(0.0), -0.005 if inverse else 0.005
    with tf.GradientTape() as tape:
        tape.watch(none)
        here = total(none)
    expected = float(total(none + step) - here) / step
    assert abs(expected) > 0.1
    assert float(tape.gradient(here, none)) == pytest.approx(expected, abs=0.01)
