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


@pytest.mark.parametrize(("ground", "shade", "radius"), [(20, 200, 5), (230, 90, 5), (20, 200, 25)])
def test_the_watershed_splits_touching_discs_light_or_dark(ground, shade, radius):
    rows, columns = np.mgrid[: 4 * radius, : 6 * radius] / radius
    discs = [np.hypot(rows - 2, columns - centre) < 1 for centre in (2.1, 3.9)]
    groups = baselines.otsu_watershed(np.where(discs[0] | discs[1], shade, ground).astype(np.uint8)[..., None])
    assert groups.max() == 2
    for number, disc in enumerate(discs, 1):
        assert (disc & (groups == number)).sum() > 0.8 * (disc | (groups == number)).sum()
    assert not baselines.otsu_watershed(np.full((8, 8, 1), ground, np.uint8)).any()


def test_no_baseline_joins_objects_for_their_number():
    dots = np.pad(np.kron(np.ones((20, 20), np.uint8), np.pad(np.full((4, 4), 255, np.uint8), 3)), 1)[..., None]
    assert baselines.connected_components(dots).max() == baselines.otsu_watershed(dots).max() == 400
