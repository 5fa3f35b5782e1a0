import keras
import numpy as np
import pytest
import tensorflow as tf
from helpers import EXHAUSTIVE
from small_models import IMAGES, make, unbuilt

from objectwise import metrics, models
from objectwise.models.core.noise import draw_noise, fixed_noise
from objectwise.models.segmentation.shared import runs

QUICK = ["ReconstructionClustering", "SlotAutoencoder"]
OTHERS = ["Iodine", "AnchoredIodine", "Monet", "AnchoredMonet", "Tagger", "NeuralEm"]
NAMES = [*QUICK, pytest.param("AnchoredSlotAutoencoder", marks=pytest.mark.slow)]
NAMES += [pytest.param(name, marks=EXHAUSTIVE) for name in OTHERS]


def like(model, **changes):
    other = type(model).from_config({key: changes.get(key, x) for key, x in model.get_config().items()})
    other.build((None, *model.image_shape))
    other.set_weights(model.get_weights())
    return other


@pytest.mark.parametrize("name", NAMES)
class TestEverySegmentationModel:
    def test_slots_and_iterations_are_free_and_a_batch_does_not_matter(self, name):
        model = make(name)
        model = like(model, num_slots=5, iterations=3, restarts=3)
        outputs, alone = model(IMAGES), model(IMAGES[3:4] / 255)
        assert outputs["masks"].shape == (5, 5, 6, 9)
        assert outputs["reconstruction"].shape == IMAGES.shape
        np.testing.assert_allclose(np.sum(outputs["masks"], axis=1), 1, atol=1e-5)
        np.testing.assert_allclose(alone["masks"][0], outputs["masks"][3], atol=1e-4)

    def test_restarts_keep_the_likeliest_run(self, name):
        model = make(name, restarts=4)
        found = model(IMAGES)["log_likelihood"]
        image, active = tf.constant(IMAGES / 255, tf.float32), tf.ones((5, 3), bool)
        starts = fixed_noise(model.start_noise(), 4)
        single = [model.infer(image, tf.constant([start] * 5), active)["log_likelihood"] for start in starts]
        np.testing.assert_allclose(found, np.max(single, axis=0), atol=0.03)

    def test_it_is_a_layer_in_a_functional_model(self, name):
        image = keras.Input(IMAGES.shape[1:], dtype="uint8")
        model = keras.Model(image, keras.layers.Dense(2)(unbuilt(name)(image)["slots"]))
        assert model(IMAGES).shape == (5, 3, 2)

    def test_likelihoods_stay_float32_in_mixed_precision(self, name):
        model = make(name, dtype="mixed_bfloat16")
        assert {x.dtype.name for x in model(IMAGES).values()} == {"float32", "int32"}
        noise = draw_noise(model.noise_spec({"image": IMAGES.shape[1:]}), 5, tf.constant([0, 0]))
        assert model.objective({"image": tf.constant(IMAGES)}, noise, 0)["loss"].dtype == tf.float32

    def test_another_image_shape_is_refused(self, name):
        model = make(name)
        with pytest.raises(ValueError, match=r"\(6, 9, 3\)"):
            model(IMAGES.transpose(0, 2, 1, 3))


def test_fit_scores_the_segmentation_with_a_plain_list_of_metrics():
    model, labels = make("ReconstructionClustering"), IMAGES[..., 0] // 128
    model.compile("adam", metrics=[metrics.ARI()])
    history = model.fit(IMAGES, validation_data=(IMAGES, labels), verbose=0).history
    expected = metrics.ARI()(labels, model.predict(IMAGES, verbose=0))
    assert history["val_ari"][-1] == pytest.approx(float(expected), abs=1e-5)


def test_restarts_keep_their_noise_in_memory_that_does_not_grow():
    noise = models.Noise("normal", (2**20,))
    few, many = (runs.starts(noise, count) for count in (6, 10**9))
    np.testing.assert_array_equal([many(tf.constant(index)) for index in range(4)], fixed_noise(noise, 4))
    np.testing.assert_array_equal(few(tf.constant(5)), many(tf.constant(5)))
    later = np.stack([many(tf.constant(index)) for index in (3, 4, 5, 10**9 - 1)])
    np.testing.assert_allclose(np.cov(later), np.eye(4), atol=0.01)
