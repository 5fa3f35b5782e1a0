import numpy as np
import pytest

from objectwise.metrics import baselines


@pytest.mark.parametrize(("ground", "shade", "noise"), [(0, 1, 0), (40, 200, 0), (255, 30, 0), (40, 200, 3)])
def test_connected_components_take_the_ground_from_the_picture(ground, shade, noise):
    truth = np.zeros((30, 40), int)
    truth[:8, :8], truth[15:20, 20:30] = 1, 2
    image = np.where(truth, shade, ground)[..., None] + np.random.default_rng(0).integers(
        -noise, noise + 1, (30, 40, 3)
    )
    np.testing.assert_array_equal(baselines.connected_components(image.astype(np.uint8)), truth)
