"""These need Keras alone, and also run with KERAS_BACKEND=jax."""

import keras
import numpy as np
import pytest
from keras import ops
from scipy import ndimage, signal, special

from objectwise import layers
from objectwise.layers import dorsal, geometry, windows
from objectwise.layers.tracking import glimpse_backbones

# Each layer's arguments, and the shapes of one example's inputs.
CASES = {
    "AffinityGrouping": ({"num_slots": 3}, [(4, 6, 5), (4, 6)]),
    "AnchoredDecoder": ({"channels": 3, "hidden_size": 8, "num_colors": 2}, [(3, 6), (3, 2), (5, 2)]),
    "AnchoredSlotAttention": ({"num_slots": 3, "cell_size": 0.2, "slot_size": 8, "iterations": 2}, [(4, 6, 5)]),
    "AttentionPooling": ({"num_capsules": 3, "units": 4}, [(4, 6, 5)]),
    "BroadcastDecoder": ({"image_size": (5, 7), "filters": 4, "num_convolutions": 1, "num_doublings": 1}, [(3, 6)]),
    "DeconvolutionDecoder": ({"image_size": (5, 7), "filters": 4, "num_doublings": 1, "hidden_size": 4}, [(3, 6)]),
    "DenoisingAutoencoder": ({"hidden_size": 5}, [(12,)]),
    "DinoV2": ({"width": 8, "depth": 1, "heads": 2, "registers": 1, "patch_size": 2, "table_size": 3}, [(4, 6, 3)]),
    "GaussianAttention": ({"size": (3, 4)}, [(9, 7, 2), (2, 4)]),
    "InverseSpatialTransformer": ({"size": (5, 7)}, [(2, 3, 4, 2), (2, 2, 3)]),
    "Ladder": ({"widths": (4,), "bounded_gates": True}, [(12,)]),
    "NemCell": ({"num_slots": 3, "units": 4}, [(3, 5), (12,)]),
    "ObjectDecoder": ({"num_votes": 4, "hidden_size": 8}, [(3, 6)]),
    "PositionEmbedding": ({}, [(4, 6, 5)]),
    "Refiner": ({"update_size": 4, "filters": 4, "hidden_size": 4, "lstm_size": 2}, [(3, 5, 7, 2), (3, 2), (3, 4)]),
    "RelationalCell": ({"num_slots": 3, "units": 4, "gate_size": 3, "geometry_size": 2}, [(3, 5), (12,)]),
    "RnnEmCell": ({"num_slots": 3, "units": 4}, [(3, 5), (12,)]),
    "SaltAndPepper": ({"rate": 0.3}, [(12,)]),
    "SetAttention": ({"units": 4, "heads": 2}, [(3, 5), (8, 6), (8,), (3, 8, 2)]),
    "SetAttentionBlock": ({"units": 4, "heads": 2}, [(3, 4), (8, 6), (8,)]),
    "SetTransformer": ({"num_outputs": 3, "output_size": 4, "units": 4, "depth": 1}, [(8, 6), (8,)]),
    "SlotAttention": ({"num_slots": 3, "slot_size": 8, "iterations": 2, "mlp_size": 8}, [(10, 5)]),
    "SpatialTransformer": ({"size": (3, 4)}, [(9, 7, 2), (2, 4)]),
    "UnboundedTemplateDecoder": ({"template_size": 3, "channels": 2}, [(4, 2, 3), (4,), (9, 2), (4, 5)]),
    "TemplateDecoder": ({"template_size": 3, "channels": 2}, [(4, 2, 3), (4,), (9, 2), (4, 5)]),
    "ZoneoutLSTMCell": ({"units": 4}, [(5,), [(4,), (4,)]]),
}
numpy = ops.convert_to_numpy


def normal(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape).astype("float32")


def arrays_of(shapes):
    return [arrays_of(shape) if isinstance(shape, list) else normal(2, *shape) for shape in shapes]


def make(name, **more):
    arguments, shapes = CASES[name]
    return getattr(layers, name)(**arguments, **more), arrays_of(shapes)


def functional(layer, arrays):
    inputs = keras.tree.map_structure(lambda array: keras.Input(array.shape[1:]), arrays)
    return inputs, layer(*inputs)


@pytest.mark.parametrize("name", layers.__all__)
class TestEveryLayer:
    def test_symbolic_shapes_match_a_real_call(self, name):
        layer, arrays = make(name)
        symbolic = keras.tree.flatten(functional(layer, arrays)[1])
        real = keras.tree.flatten(layer(*arrays))
        assert [x.shape for x in symbolic] == [(None, *x.shape[1:]) for x in real]

    def test_config_and_weights_survive_a_keras_file(self, name, tmp_path):
        layer, arrays = make(name)
        keras.Model(*functional(layer, arrays)).save(tmp_path / "model.keras")
        loaded = keras.saving.load_model(tmp_path / "model.keras").layers[-1]
        assert loaded.get_config() == layer.get_config()
        for ours, theirs in zip(layer.get_weights(), loaded.get_weights(), strict=True):
            np.testing.assert_array_equal(ours, theirs)

    def test_fit_moves_every_kernel(self, name):
        layer, arrays = make(name)
        inputs, outputs = functional(layer, arrays)
        flat = keras.layers.Concatenate()([keras.layers.Flatten()(x) for x in keras.tree.flatten(outputs)])
        model = keras.Model(inputs, keras.layers.Dense(1)(flat))
        before = [numpy(weight).copy() for weight in model.trainable_weights]
        model.compile("adam", "mse")
        model.fit(arrays, normal(2, 1), epochs=2, verbose=0)
        for weight, old in zip(model.trainable_weights, before, strict=True):
            assert np.isfinite(numpy(weight)).all()
            assert old.ndim <= 1 or (numpy(weight) != old).any(), weight.path

    @pytest.mark.parametrize("policy", ["mixed_float16", "mixed_bfloat16"])
    def test_mixed_precision(self, name, policy):
        layer, arrays = make(name, dtype=policy)
        assert all(np.isfinite(numpy(ops.cast(x, "float32"))).all() for x in keras.tree.flatten(layer(*arrays)))
        assert {sublayer.dtype_policy.name for sublayer in layer._flatten_layers()} == {policy}


@pytest.mark.parametrize(
    ("layer", "arguments", "word"),
    [
        (layers.SlotAttention, {"num_slots": 0}, "num_slots"),
        (layers.AnchoredSlotAttention, {"num_slots": 1, "cell_size": 1}, "at least 2"),
        (layers.AnchoredDecoder, {"num_colors": 1.5}, "num_colors"),
        (layers.SaltAndPepper, {"rate": 2}, "rate"),
    ],
)
def test_bad_arguments_are_named(layer, arguments, word):
    with pytest.raises(ValueError, match=word):
        layer(**arguments)


def test_slot_attention_equals_its_equations():
    layer, (features,) = make("SlotAttention")
    noise = normal(2, 4, 8, seed=1)
    found = layer(features, noise=noise)

    def norm(x):
        return (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 1e-3)

    keys, values = (norm(features) @ numpy(dense.kernel) for dense in (layer.key, layer.value))
    slots = numpy(layer.start_mean) + np.exp(numpy(layer.start_log_scale)) * noise
    for _ in range(2):
        attention = np.exp(norm(slots) @ numpy(layer.query.kernel) @ keys.transpose(0, 2, 1) / np.sqrt(8))
        attention /= attention.sum(1, keepdims=True)
        updates = attention / attention.sum(2, keepdims=True) @ values
        slots = numpy(layer.update.gru(updates.reshape(8, 8), [slots.reshape(8, 8)])[0]).reshape(2, 4, 8)
        slots = slots + numpy(layer.update.mlp(norm(slots)))
    np.testing.assert_allclose(numpy(found["slots"]), slots, atol=1e-4)
    np.testing.assert_allclose(numpy(found["attention"]), attention, atol=1e-5)


def test_slot_attention_follows_the_order_of_slots_and_ignores_that_of_inputs():
    layer, (features,) = make("SlotAttention")
    noise, order = normal(2, 3, 8, seed=1), [2, 0, 1]
    shuffled = layer(features[:, ::-1].copy(), noise=noise[:, order])["slots"]
    np.testing.assert_allclose(numpy(shuffled), numpy(layer(features, noise=noise)["slots"])[:, order], atol=1e-5)


def test_inactive_slots_change_nothing():
    layer, (features,) = make("AnchoredSlotAttention")
    noise = np.random.default_rng(0).random((2, 4), "float32")
    spare = layer(features, noise=noise, active=np.array([[True] * 3 + [False] * 2] * 2))
    exact = layer(features, noise=noise[:, :2])
    for key in ("slots", "centres", "attention"):
        np.testing.assert_allclose(numpy(spare[key])[:, :3], numpy(exact[key]), atol=1e-5)


def test_an_anchored_object_moves_with_its_centre():
    layer, (slots, centres, points) = make("AnchoredDecoder")
    here, there = layer(slots, centres, points), layer(slots, centres + 0.7, points + 0.7)
    for key in here:
        np.testing.assert_allclose(numpy(here[key])[:, 1:], numpy(there[key])[:, 1:], atol=1e-3)


def test_salt_and_pepper_flips_half_its_rate():
    flipped = numpy(layers.SaltAndPepper(0.4, seed=0)(np.zeros(40_000, "float32"), training=True)).mean()
    assert flipped == pytest.approx(0.2, abs=4 * np.sqrt(0.2 * 0.8 / 40_000))


@pytest.mark.slow
def test_a_users_functional_model_learns_around_slot_attention():
    keras.utils.set_random_seed(0)
    rng = np.random.default_rng(0)
    images, bright = np.zeros((256, 4, 6, 3), "float32"), rng.integers(3, size=256)
    images[np.arange(256), rng.integers(4, size=256), rng.integers(6, size=256), bright] = 1

    image = keras.Input((4, 6, 3))
    features = layers.PositionEmbedding()(keras.layers.Conv2D(16, 1, activation="relu")(image))
    slots = layers.SlotAttention(num_slots=2, slot_size=16, iterations=2)(keras.layers.Reshape((24, 16))(features))
    model = keras.Model(image, keras.layers.Dense(3, "softmax")(keras.layers.GlobalMaxPooling1D()(slots["slots"])))
    model.compile(keras.optimizers.Adam(3e-3), "sparse_categorical_crossentropy", metrics=["accuracy"])
    assert model.fit(images, bright, epochs=40, verbose=0).history["accuracy"][-1] > 0.9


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


@pytest.mark.parametrize("name", ["NemCell", "RnnEmCell", "RelationalCell"])
def test_a_cell_runs_in_an_rnn_and_follows_the_order_of_slots(name):
    rnn, steps, order = keras.layers.RNN(make(name)[0]), normal(2, 4, 3, 5), [2, 0, 1]
    found, permuted = (numpy(rnn(x)).reshape(2, 3, 4) for x in (steps, steps[:, :, order]))
    np.testing.assert_allclose(permuted, found[:, order], atol=1e-5)
    steps[:, :, 0] += 1
    assert (abs(numpy(rnn(steps)).reshape(2, 3, 4) - found)[:, 1:].max() > 1e-4) == (name == "RelationalCell")


@pytest.mark.parametrize(("normalization", "axis"), [("layer", 1), ("batch", 0)])
def test_a_ladder_equals_its_equations(normalization, axis):
    ladder, inputs = layers.Ladder([4], normalization), normal(5, 6)
    ladder.build(inputs.shape)
    for seed, weight in enumerate(ladder.trainable_weights):
        weight.assign(normal(*weight.shape, seed=seed))

    def norm(x):
        return (x - x.mean(axis, keepdims=True)) / np.sqrt(x.var(axis, keepdims=True) + 1e-5)

    def combine(lateral, above, weights):
        mean, gate = (
            a[0] * special.expit((1 + a[1]) * above + a[2]) + a[3] * above + a[4] for a in np.split(numpy(weights), 2)
        )
        return (lateral - mean) * gate + mean

    lateral = norm(inputs @ numpy(ladder.up[0].dense.kernel))
    top = special.softmax(numpy(ladder.top_gain) * (lateral + numpy(ladder.biases[0])), axis=1)
    above = norm(combine(lateral, norm(top), ladder.combinators[1]) @ numpy(ladder.down[0].dense.kernel))
    found = ladder(inputs, training=True)
    np.testing.assert_allclose(numpy(found["top"]), top, atol=1e-4)
    np.testing.assert_allclose(numpy(found["reconstruction"]), combine(inputs, above, ladder.combinators[0]), atol=1e-3)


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
    layer, maps, template = dorsal.TemplateFilters(4), normal(1, 8, 8, 3), normal(1, 4, 4, 3, seed=1)
    layer.build(maps.shape)
    for quarter, found in enumerate(numpy(layer._correlate(maps, template))[0]):
        part = template[0] * np.kron(np.eye(4)[quarter].reshape(2, 2), np.ones((2, 2)))[..., None]
        np.testing.assert_allclose(found, signal.correlate(maps[0], part, "valid").ravel(), atol=1e-4)
