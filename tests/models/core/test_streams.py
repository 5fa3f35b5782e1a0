import keras
import numpy as np
import tensorflow as tf

from objectwise.models.core.streams import weights_read_once


def test_a_loop_that_reads_its_weights_once_has_the_same_gradients_and_keeps_no_copies():
    layer, inputs = keras.layers.Dense(7, "tanh"), tf.ones((2, 7))
    layer.build(inputs.shape)

    def gradients(looped):
        with tf.GradientTape() as tape:
            outputs = looped()
        return tape.gradient(outputs, layer.trainable_weights)

    def loop():
        return tf.while_loop(lambda _: True, lambda x: (layer(x),), (inputs,), maximum_iterations=3)[0]

    def loop_in_scope():
        with weights_read_once(layer):
            return loop()

    def kept_shapes(traced):
        lists = (op for op in traced.graph.get_operations() if op.type == "EmptyTensorList")
        return [tf.get_static_value(op.inputs[0]).tolist() for op in lists]

    plain, scoped = (tf.function(lambda f=f: gradients(f)).get_concrete_function() for f in (loop, loop_in_scope))
    for expected, found in zip(plain(), scoped(), strict=True):
        np.testing.assert_allclose(found, expected, rtol=1e-6)
    assert [7, 7] in kept_shapes(plain)
    assert [7, 7] not in kept_shapes(scoped)
