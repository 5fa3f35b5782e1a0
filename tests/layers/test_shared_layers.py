import numpy as np
import pytest
from layer_cases import normal, numpy
from scipy import ndimage, special

from objectwise import layers
from objectwise.layers import geometry, windows


@pytest.mark.parametrize("coordinates", [False, True])
@pytest.mark.parametrize(("padding", "kernel_size"), [("same", 5), ("same", 4), ("valid", 3)])
def test_the_split_first_layer_equals_the_tiled_one(coordinates, padding, kernel_size):
    form = {"filters": 4, "coordinates": coordinates, "padding": padding, "kernel_size": kernel_size}
    split, tiled = (layers.BroadcastDecoder((3, 7), **form, split_first_layer=on) for on in (True, False))
    slots = normal(2, 3, 6)
    for layer in (split, tiled):
        layer.build(slots.shape)
        layer.set_weights([0.2 * normal(*weight.shape, seed=i) for i, weight in enumerate(layer.weights)])
    assert tuple(split(slots).shape) == (2, 3, 3, 7, 4)
    np.testing.assert_allclose(numpy(split(slots)), numpy(tiled(slots)), atol=1e-4)


def test_turned_waves_equal_the_waves_of_offsets():
    points, centres, kernel, weights = normal(2, 5, 2), normal(2, 3, 2, seed=1), normal(18, 4), normal(2, 3, 5)
    offsets, periods = points[:, None] - centres[:, :, None], (3.14, 1.4, 0.7, 5 / 17)
    features = np.concatenate([3 * offsets, numpy(geometry.waves(offsets, periods))], axis=-1)
    np.testing.assert_allclose(numpy(geometry.project_offsets(points, centres, kernel)), features @ kernel, atol=1e-4)
    moments = 3 * np.einsum("bkp,bkpf->bkf", weights, numpy(geometry.waves(offsets, periods[:3], diagonals=True)))
    np.testing.assert_allclose(numpy(geometry.outline_moments(weights, points, centres)), moments, atol=1e-4)


def test_a_window_equals_scipys_interpolation_and_pasting_is_its_transpose():
    image, window, centre = normal(7, 10), normal(4, 4, seed=1), np.array([1.3, -3.6], "float32")
    places = np.mgrid[:4, :4] - 1.5 + (centre + np.array([3, 4.5]))[:, None, None]
    cropped = numpy(windows.crop(image, centre, 4))
    np.testing.assert_allclose(
        cropped, ndimage.map_coordinates(image, places, order=1, mode="grid-constant"), atol=1e-5
    )
    assert np.sum(numpy(windows.paste(window, centre, (7, 10))) * image) == pytest.approx(
        np.sum(window * cropped), 1e-4
    )


def interpolated(image, rows, columns):
    planes = [
        ndimage.map_coordinates(x, [rows, columns], order=1, mode="grid-constant") for x in image.transpose(2, 0, 1)
    ]
    return np.stack(planes, axis=-1)


@pytest.mark.parametrize("affine", [False, True])
def test_spatial_transformers_equal_scipy(affine):
    image, glimpse, box = normal(9, 12, 2), normal(4, 5, 2, seed=1), np.array([-1.3, 2.4, 8.1, 7.7], "float32")
    matrix = np.diag([*box[2:] / (12, 9), 1]).astype("float32")
    matrix[:2, 2] = (2 * box[:2] + box[2:]) / (12, 9) - 1
    matrix[0, 1], matrix[1, 0] = 0.3 * affine, -0.2 * affine
    pose = (matrix[:2] if affine else box)[None, None]
    for layer, source, size, mapping in (
        (layers.SpatialTransformer, image, (4, 5), matrix),
        (layers.InverseSpatialTransformer, glimpse, (9, 12), np.linalg.inv(matrix)),
    ):
        y, x = (2 * np.indices(size) + 1) / np.reshape(size, (2, 1, 1)) - 1
        across, down, _ = (np.tensordot(mapping, [x, y, np.ones(size)], 1) + 1) / 2
        expected = interpolated(source, down * source.shape[0] - 0.5, across * source.shape[1] - 0.5)
        found = layer(size)(source[None] if source is image else source[None, None], pose)
        np.testing.assert_allclose(numpy(found)[0, 0], expected, atol=1e-4)


def test_set_attention_equals_its_equations_and_ignores_absent_members():
    layer, queries, members = layers.SetAttention(4, heads=2), normal(1, 3, 5), normal(1, 4, 6, seed=1)
    members[0, 3] = np.nan
    found = numpy(layer(queries, members, np.array([[1, 0.5, 1, 0]], "float32")))
    q, k, v = (
        numpy(f(x)).reshape(3, 2, 2)
        for f, x in ((layer.query, queries), (layer.key, members[:, :3]), (layer.value, members[:, :3]))
    )
    weights = special.softmax(np.einsum("qhf,mhf->hqm", q, k) / np.sqrt(2) + np.log([1, 0.5, 1]), axis=-1)
    np.testing.assert_allclose(found[0], np.einsum("hqm,mhf->qhf", weights, v).reshape(3, 4), atol=1e-5)
    assert not numpy(layer(queries, members, np.zeros((1, 4), "float32"))).any()
