import numpy as np
import pytest
from keras import ops

from objectwise.layers.loops import MOST_UNROLLED, repeat, scan


@pytest.mark.parametrize(("count", "unrolled"), [(1, 1), (MOST_UNROLLED, 1), (9, 1), (9, 3), (9, 20)])
def test_a_scan_equals_a_cumulative_sum(count, unrolled):
    values, indices = np.random.default_rng(0).normal(size=(2, count, 3)).astype("float32"), []

    def step(index, total):
        indices.append(index)
        total = total + ops.take(values, index, axis=1)
        return total, {"sums": total}

    last, each = scan(step, 0.0, count, unrolled)
    np.testing.assert_allclose(ops.convert_to_numpy(each["sums"]), values.cumsum(axis=1), atol=1e-5)
    np.testing.assert_allclose(ops.convert_to_numpy(last), values.sum(axis=1), atol=1e-5)
    assert all(isinstance(index, int) for index in indices[:unrolled])


@pytest.mark.parametrize("count", [0, 2, 9])
def test_repeat_takes_so_many_steps(count):
    assert float(repeat(lambda _, value: 2 * value, ops.ones(()), count)) == 2**count
