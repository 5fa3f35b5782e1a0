import numpy as np
import tensorflow as tf

from objectwise.models.core.noise import choose


def test_choose_never_takes_an_impossible_category():
    logits = tf.constant([-np.inf, 0.0, -np.inf, 1.0986123, -np.inf])
    assert choose(logits, tf.constant([0.0, 0.24, 0.26, 1 - 2**-24])).numpy().tolist() == [1, 1, 3, 3]
