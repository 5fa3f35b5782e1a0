import keras
import numpy as np
import pytest
from keras import ops
from layer_cases import functional, make, normal, numpy

from objectwise import layers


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

    def test_a_frozen_layer_leaves_a_model_nothing_to_train(self, name):
        assert not keras.Model(*functional(*make(name, trainable=False))).trainable_weights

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
