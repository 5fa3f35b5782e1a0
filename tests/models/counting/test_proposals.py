import numpy as np
import tensorflow as tf
from scipy import signal
from small_models import normal

from objectwise.models.counting import proposals


def test_the_search_equals_scipys_correlation_and_tells_two_objects_apart():
    regions, templates = normal(1, 1, 7, 8, 2), normal(1, 1, 3, 4, 2)
    expected = signal.correlate(regions[0, 0], templates[0, 0], "valid").ravel()
    np.testing.assert_allclose(
        proposals._correlate(tf.constant(regions), tf.constant(templates))[0, 0], expected, atol=1e-4
    )
    glimpses, frame = np.stack([np.ones((6, 6)), np.eye(6)]).astype("float32"), np.zeros((30, 40), "float32")
    frame[10:16, 20:26], frame[12:18, 9:15] = glimpses
    boxes = np.float32([[[13, 10, 6, 6], [17, 10, 6, 6]]])  # Each has passed the other.
    found, _ = proposals.found_again(
        *map(tf.constant, (frame[None], glimpses[None], boxes, boxes[..., :2] + 3)), (6.0, 6.0), 9
    )
    np.testing.assert_allclose(found[0], [[23, 13], [12, 15]], atol=0.5)
