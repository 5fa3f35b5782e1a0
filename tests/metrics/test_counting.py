import numpy as np

from objectwise.metrics import counting


def test_identity_switches_are_counted_across_gaps():
    truth = np.float32([[[0, 0, 4, 4], [10, 0, 4, 4]]] * 3)
    found = truth[:, ::-1] * np.float32([1, 0, 1])[:, None, None]
    assert counting.identity_switches(truth, found, np.array([[1, 2], [0, 0], [1, 2]])) == 0
    assert counting.identity_switches(truth, found, np.array([[1, 2], [0, 0], [2, 1]])) == 2
