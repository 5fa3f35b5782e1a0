"""In a user's model, every layer works at unknown sizes and honours masks, or says that it cannot."""

import keras
import numpy as np
import pytest
from layer_cases import CASES, arrays_of, make, normal, numpy

from objectwise import layers

OTHER_INPUTS = [
    ("AnchoredSlotAttention", [(4, 6, 5), (2,)]),
    ("InverseSpatialTransformer", [(2, 3, 4, 2), (2, 4)]),
    ("SlotAttention", [(10, 5), (3, 8)]),
    ("SpatialTransformer", [(9, 7, 2), (2, 2, 3)]),
]
CALLS = [*((name, CASES[name][1]) for name in layers.__all__), *OTHER_INPUTS]
# The (input, axis) that must be known, besides an input's last.
FIXED = {
    "AttentionPooling": {(0, 1), (0, 2)},
    "InverseSpatialTransformer": {(1, 2)},
    "ObjectDecoder": {(0, 1)},
    "SpatialTransformer": {(1, 2)},
    "TemplateDecoder": {(0, 1)},
    "UnboundedTemplateDecoder": {(0, 1)},
}
# The inputs whose masks are honoured, each with the inputs that have the same members along axis 1.
SETS = {
    "AnchoredDecoder": {0: [1]},
    "BroadcastDecoder": {0: []},
    "DeconvolutionDecoder": {0: []},
    "SetAttention": {0: [], 1: [2]},
    "SetAttentionBlock": {0: [], 1: [2]},
    "SetTransformer": {0: [1]},
    "SlotAttention": {0: []},
}
ROW_BY_ROW = ["DenoisingAutoencoder", "Ladder", "SaltAndPepper", "ZoneoutLSTMCell"]
flatten = keras.tree.flatten


def model_of(name, arrays, unknown=(), masked=None):
    flat = flatten(arrays)
    shapes = [[None if (i, axis) in unknown else n for axis, n in enumerate(x.shape)] for i, x in enumerate(flat)]
    inputs = [keras.Input(batch_shape=(None, *shape[1:])) for shape in shapes]
    given = [keras.layers.Masking()(x) if i == masked else x for i, x in enumerate(inputs)]
    return keras.Model(inputs, make(name)[0](*keras.tree.pack_sequence_as(arrays, given)))


def with_the_same_noise(model, *calls):
    start, results = [numpy(x) for x in model.variables], []
    for function, arrays in calls:
        for variable, value in zip(model.variables, start, strict=True):
            variable.assign(value)
        results.append(flatten(function(flatten(arrays))))
    return results


@pytest.mark.skipif(keras.backend.backend() != "tensorflow", reason="Only TensorFlow traces at unknown sizes")
@pytest.mark.parametrize(("name", "shapes"), CALLS, ids=str)
def test_an_unknown_size_gives_the_known_sizes_result_or_is_refused(name, shapes):
    import tensorflow as tf

    arrays, unknown = arrays_of(shapes), set()
    for index, array in enumerate(flatten(arrays)):
        for axis in range(1, array.ndim):
            try:
                model_of(name, arrays, {(index, axis)})
            except ValueError as error:
                assert "fixed size" in str(error)  # noqa: PT017
                assert axis == array.ndim - 1 or (index, axis) in FIXED.get(name, ())
            else:
                unknown.add((index, axis))
    assert not unknown & FIXED.get(name, set())
    model = model_of(name, arrays, unknown)
    traced = tf.function(model, input_signature=[[tf.TensorSpec(x.shape) for x in model.inputs]], autograph=False)
    for found, expected in zip(*with_the_same_noise(model, (traced, arrays), (model, arrays)), strict=True):
        np.testing.assert_allclose(found, expected, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize(("name", "shapes"), [x for x in CALLS if x[0] not in ROW_BY_ROW], ids=str)
def test_a_mask_on_anything_but_a_set_is_refused(name, shapes):
    arrays = arrays_of(shapes)
    for index, array in enumerate(arrays):
        if array.ndim > 2 and index not in SETS.get(name, ()):
            with pytest.raises(ValueError, match=f"{name} cannot honour the Keras mask"):
                model_of(name, arrays, masked=index)


@pytest.mark.filterwarnings("error:.*mask")
@pytest.mark.parametrize(
    ("name", "shapes", "index"),
    [(name, shapes[:3], index) for name, shapes in CALLS for index in SETS.get(name, ())],
    ids=str,
)
def test_masked_padding_changes_nothing(name, shapes, index):
    arrays = arrays_of(shapes)
    padded, beside = list(arrays), SETS[name][index]
    for i in (index, *beside):
        padded[i] = np.insert(arrays[i], [arrays[i].shape[1]] * 20, i != index, axis=1)
    model = model_of(name, arrays, {(i, 1) for i in (index, *beside)}, masked=index)
    for found, expected in zip(*with_the_same_noise(model, (model, padded), (model, arrays)), strict=True):
        np.testing.assert_allclose(numpy(found)[*map(slice, expected.shape)], numpy(expected), atol=1e-4)


class MaskOf(keras.Layer):
    def call(self, inputs, mask=None):
        return mask

    def compute_mask(self, inputs, mask):
        return None


@pytest.mark.filterwarnings("error:.*mask")
@pytest.mark.parametrize(
    "name", [*ROW_BY_ROW, "BroadcastDecoder", "DeconvolutionDecoder", "SetAttention", "SetAttentionBlock"]
)
def test_a_mask_passes_on_to_the_next_layer(name):
    layer, (first, *others) = make(name)
    first[1] = 0
    output = flatten(layer(keras.layers.Masking()(first), *others))[0]
    mask = numpy(MaskOf()(output))
    assert (mask.shape, mask[0].all(), mask[1].any()) == (tuple(output.shape[:-1]), True, False)


def test_masked_slots_and_inputs_get_no_share():
    slots, mask = normal(2, 3, 6), np.array([[True, True, False], [False] * 3])
    outputs = layers.SlotAttention(2)(slots, mask=mask)
    np.testing.assert_allclose(numpy(outputs["attention"]).sum(axis=1), mask, atol=1e-6)
    assert np.isfinite(numpy(outputs["slots"])).all()
    logits = layers.AnchoredDecoder()(slots, normal(2, 3, 2), normal(2, 5, 2), mask=mask)["mask_logits"]
    assert not numpy(keras.ops.softmax(logits, axis=1))[0, 2].any()


def test_a_ladders_batch_norm_leaves_masked_rows_out():
    ladder, rows = layers.Ladder([4], "batch"), normal(5, 6)
    found = ladder(keras.layers.Masking()(np.pad(rows, ((0, 9), (0, 0)))), training=True)
    for key, expected in ladder(rows, training=True).items():
        np.testing.assert_allclose(numpy(found[key])[:5], numpy(expected), atol=1e-4)


def test_a_layer_that_refuses_masks_still_takes_clips_with_masked_frames():
    pooling, clips = layers.AttentionPooling(3, 4), normal(2, 2, 4, 6, 5)
    found = keras.layers.TimeDistributed(pooling)(clips, mask=np.array([[True, False]] * 2))
    np.testing.assert_allclose(numpy(found)[:, 0], numpy(pooling(clips[:, 0])), atol=1e-5)


@pytest.mark.parametrize("name", ["AttentionPooling", "ObjectDecoder", "TemplateDecoder"])
def test_a_layer_with_weights_for_one_size_refuses_another(name):
    layer, (first, *others) = make(name)
    layer(first, *others)
    with pytest.raises(ValueError, match="expected shape"):
        layer(np.concatenate([first, first], axis=1), *others)
