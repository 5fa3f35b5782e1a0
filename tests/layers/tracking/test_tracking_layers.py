import keras
import numpy as np
import pytest
from keras import ops
from layer_cases import make, normal, numpy
from scipy import signal, special

from objectwise import layers
from objectwise.layers.tracking import correlation_dorsal, glimpse_backbones


def test_gaussian_attention_equals_the_full_filter_bank_and_averages_a_large_box():
    image, box = normal(30, 40, 2), np.array([12.3, 9.6, 9.0, 7.0], "float32")
    across, down = (
        special.softmax(
            -0.5 * ((np.arange(n) + 0.5 - start - (np.arange(8)[:, None] + 0.5) * extent / 8) / 0.6) ** 2, 1
        )
        for n, start, extent in ((40, box[0], box[2]), (30, box[1], box[3]))
    )
    found = layers.GaussianAttention((8, 8))(image[None], box[None, None])
    np.testing.assert_allclose(numpy(found)[0, 0], np.einsum("ih,hwc,jw->ijc", down, image, across), atol=1e-3)
    ramp = np.tile(np.arange(900, dtype="float32")[:, None] + 0.5, (1, 600, 1, 1))
    found = layers.GaussianAttention((8, 8))(ramp, np.array([[[200, 100, 400, 300]]], "float32"))
    np.testing.assert_allclose(numpy(found)[0, 0, 3, :, 0], 225 + 50 * np.arange(8), atol=2)


def test_zoneout_is_an_lstm_that_keeps_some_of_its_state():
    cell, (inputs, states) = make("ZoneoutLSTMCell", rate=0.25)
    plain, mean = keras.layers.LSTMCell(4), cell(inputs, states)[1]
    plain.build(inputs.shape)
    plain.set_weights([*cell.get_weights()[:2], np.repeat([0.0, 1, 0, 0], 4)])
    expected, old = np.stack([numpy(x) for x in plain(inputs, states)[1]]), np.stack(states)
    np.testing.assert_allclose([numpy(x) for x in mean], 0.75 * expected + 0.25 * old, atol=1e-5)
    noise = np.tile(np.array([0.1, 0.9], "float32"), (2, 4))
    drawn = [numpy(x) for x in cell(inputs, states, noise=noise)[1]]
    np.testing.assert_allclose(drawn, np.where([1, 0, 1, 0], old, expected), atol=1e-5)


@pytest.mark.parametrize("side", [8, 9])
def test_v1s_matrix_products_equal_convolutions(side):
    stack, inputs = glimpse_backbones.named_v1("small", side), normal(2, side, side, 3)
    found = numpy(stack(inputs))
    first, second = (layer.kernel for layer in stack.stack)
    hidden = ops.relu(ops.conv(inputs, first, 2, "same"))
    np.testing.assert_allclose(found, numpy(hidden + ops.relu(ops.conv(hidden, second, 1, "same"))), atol=1e-4)


def test_a_templates_quarters_equal_scipys_correlation():
    layer, maps, template = correlation_dorsal.TemplateFilters(4), normal(1, 8, 8, 3), normal(1, 4, 4, 3, seed=1)
    layer.build(maps.shape)
    for quarter, found in enumerate(numpy(layer._correlate(maps, template))[0]):
        part = template[0] * np.kron(np.eye(4)[quarter].reshape(2, 2), np.ones((2, 2)))[..., None]
        np.testing.assert_allclose(found, signal.correlate(maps[0], part, "valid").ravel(), atol=1e-4)
