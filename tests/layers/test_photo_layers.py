"""DINOv2 against independent arithmetic, and grouping on maps whose groups are known."""

import numpy as np
import pytest
from keras import ops
from PIL import Image

from objectwise.layers import AffinityGrouping, DinoV2, dinov2

numpy = ops.convert_to_numpy


@pytest.mark.parametrize("size", [3, 7, 12])
def test_the_antialiased_table_is_resized_as_pillow_does(size):
    row = np.random.default_rng(0).normal(size=(1, 7)).astype("float32")
    expected = np.asarray(Image.fromarray(row).resize((size, 1), Image.Resampling.BICUBIC))
    np.testing.assert_allclose(row @ numpy(dinov2._bicubic_matrix(7, size, antialias=True)).T, expected, atol=1e-5)


def test_the_plain_table_is_resized_with_pytorchs_kernel():
    halved = numpy(dinov2._bicubic_matrix(6, 3, antialias=False)) * 32
    np.testing.assert_allclose(
        halved, [[16, 19, -3, 0, 0, 0], [0, -3, 19, 19, -3, 0], [0, 0, 0, -3, 19, 16]], atol=1e-4
    )


def test_registers_are_no_patches():
    outputs = DinoV2(width=8, depth=1, heads=2, registers=4)(np.zeros((1, 30, 45, 3), "float32"))
    assert (tuple(outputs["tokens"].shape), tuple(outputs["keys"].shape)) == ((1, 11, 8), (1, 2, 3, 8))


def scene(count):
    """Returns separate blocks on a ground, each smaller than the last, and features that tell them apart."""
    groups = np.zeros((10, 20), int)
    for number in range(1, count + 1):
        groups[1 : 10 - number, 5 * number - 4 : 5 * number - 1] = number
    return groups, (np.eye(8)[groups] + 0.15 * np.random.default_rng(count).normal(size=(10, 20, 8))).astype("float32")


def test_each_image_of_a_batch_gets_its_own_number_of_groups():
    groups, features = map(np.stack, zip(scene(1), scene(4), scene(0), strict=True))
    np.testing.assert_array_equal(numpy(AffinityGrouping(num_slots=8, threshold=0.04)(features)), groups)


@pytest.mark.parametrize(("settings", "count"), [({"num_slots": 3}, 3), ({"num_slots": 8, "threshold": 10.0}, 1)])
def test_the_cap_and_the_threshold_merge_further(settings, count):
    found = numpy(AffinityGrouping(**{"threshold": 0.04} | settings)(scene(4)[1][None]))
    assert np.unique(found).tolist() == list(range(count))


def test_groups_that_are_no_objects_join_the_backdrop():
    groups, features = scene(3)
    objectness = np.where(groups >= 2, 3, -3).astype("float32")
    found = AffinityGrouping(num_slots=8, threshold=0.02)(features[None], objectness[None])
    np.testing.assert_array_equal(numpy(found)[0], np.maximum(groups - 1, 0))


@pytest.mark.parametrize("shape", [(1, 1), (1, 5), (4, 4)])
def test_a_blank_map_is_one_group(shape):
    assert not numpy(AffinityGrouping(num_slots=2)(np.ones((1, *shape, 3), "float32"))).any()
