"""Most tests run a graph a few times, so TensorFlow's care in making it would be much of their time."""

import contextlib

import tensorflow as tf
from tensorflow.python.util import tf_stack

_REAL_STACK, _ONE_STACK = tf_stack.extract_stack, tf_stack.extract_stack()


@contextlib.contextmanager
def graphs(optimised):
    """Optimised graphs are as users get them. The others are run as traced, and record no operation's stack."""
    option = "disable_meta_optimizer"
    before = tf.config.optimizer.get_experimental_options().get(option, False), tf_stack.extract_stack
    tf.config.optimizer.set_experimental_options({option: not optimised})
    tf_stack.extract_stack = _REAL_STACK if optimised else lambda stacklevel=1: _ONE_STACK
    try:
        yield
    finally:
        tf.config.optimizer.set_experimental_options({option: before[0]})
        tf_stack.extract_stack = before[1]
