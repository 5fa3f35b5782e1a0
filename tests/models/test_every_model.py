"""What every model owes as a Keras model, and as a graph."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from helpers import EXHAUSTIVE
from small_models import LABELLED, SMALL, batch_and_noise, make

from objectwise.exported.snapshot import named_weights
from objectwise.layers.loops import MOST_UNROLLED
from objectwise.models.core.base import graph_function

QUICK = {"BetaVae", "GaussianMixture", "ImportanceWeightedAutoencoder", "ReconstructionClustering", "SigmoidBeliefNet"}
SHORTEST = {"iterations": 1, "num_objects": 1}  # Tracing takes nearly all of a test's time.
VARIANTS = [
    ("Air", {"estimator": "nvil", "guided": False}),
    ("Air", {"estimator": "ww", "pixel_distribution": "bernoulli"}),
]
STEPS = 30
SLOW = [pytest.mark.slow]


def assert_fits_and_survives_a_keras_file(model, inputs, path):
    repeated = tf.nest.map_structure(lambda array: np.concatenate([array] * STEPS), inputs)
    batch, noise = batch_and_noise(model, repeated)

    def loss():
        return np.mean(model.held_out_objective(batch, noise, tf.constant(0, tf.int64))["loss"])

    before = loss()
    model.compile(keras.optimizers.Adam(0.01), jit_compile=False)
    model.optimizer.build(model.trainable_variables)  # Or `fit` would trace its step twice.
    model.fit(repeated, batch_size=len(batch[model.input_key]) // STEPS, shuffle=False, verbose=0)
    assert loss() < before
    model.save(path)
    loaded, shown = keras.saving.load_model(path), model.call_inputs(inputs)
    found = loaded(shown)
    for key, expected in model(shown).items():
        np.testing.assert_allclose(found[key], expected, atol=1e-5, err_msg=key)
    return loaded


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        *(pytest.param(name, {}, marks=SLOW * (name not in QUICK), id=name) for name in SMALL),
        *(pytest.param(*variant, marks=SLOW, id=str(variant)) for variant in VARIANTS),
    ],
)
def test_fit_lowers_the_loss_and_a_keras_file_keeps_the_model(name, settings, tmp_path):
    arguments, inputs = SMALL[name]
    model = make(name, **{key: SHORTEST[key] for key in SHORTEST.keys() & arguments} | settings)
    loaded = assert_fits_and_survives_a_keras_file(model, inputs, tmp_path / "model.keras")
    assert named_weights(loaded).keys() == named_weights(model).keys()


@pytest.mark.slow
def test_tagger_fits_with_labels_and_a_users_own_mapping(tmp_path):
    mapping = keras.Sequential([keras.layers.Conv2D(4, 3, 1, "same", activation="relu"), keras.layers.Dense(4)])
    model = make("Tagger", mapping=mapping, num_classes=3, head_widths="4", iterations=1)
    assert_fits_and_survives_a_keras_file(model, LABELLED, tmp_path / "model.keras")


def gradient_function(name, xla=False, **settings):
    model = make(name, **settings)

    def compute(batch, noise):
        with tf.GradientTape() as tape:
            loss = model.objective(batch, noise, tf.constant(0, tf.int64))["loss"]
        found = tape.gradient(loss, model.trainable_variables)
        return [loss, *(tf.convert_to_tensor(gradient) for gradient in found if gradient is not None)]

    return graph_function(compute, jit_compile=xla), batch_and_noise(model, SMALL[name][1])


LOOPS = [
    pytest.param("Air", ["num_objects"], marks=SLOW),
    pytest.param("AnchoredSlotAutoencoder", ["num_slots", "iterations"], marks=SLOW),
    pytest.param("AnchoredIodine", ["iterations"], marks=EXHAUSTIVE),
    pytest.param("AnchoredMonet", ["num_slots"], marks=EXHAUSTIVE),
    pytest.param("Iodine", ["iterations"], marks=EXHAUSTIVE),
    pytest.param("Monet", ["num_slots"], marks=EXHAUSTIVE),
    pytest.param("NeuralEm", ["num_slots", "iterations"], marks=EXHAUSTIVE),
    pytest.param("SlotAutoencoder", ["iterations"], marks=EXHAUSTIVE),
    pytest.param("Sqair", ["num_objects"], marks=EXHAUSTIVE),
    pytest.param("Tagger", ["num_slots", "iterations"], marks=EXHAUSTIVE),
]


@pytest.mark.parametrize(("name", "counts"), LOOPS, ids=str)
def test_a_long_loop_adds_nothing_to_the_graph_and_xla_takes_it(name, counts):
    sizes = []
    for count in (MOST_UNROLLED + 2, 30):
        function, inputs = gradient_function(name, xla=True, **dict.fromkeys(counts, count))
        graph = function.get_concrete_function(*inputs).graph.as_graph_def()
        sizes.append(len(graph.node) + sum(len(inner.node_def) for inner in graph.library.function))
    assert sizes[1] < 1.02 * sizes[0]
    assert "while" in function.experimental_get_compiler_ir(*inputs)("hlo")
