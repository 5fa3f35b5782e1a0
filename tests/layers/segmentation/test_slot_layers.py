import keras
import numpy as np
import pytest
from layer_cases import make, normal, numpy

from objectwise import layers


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
