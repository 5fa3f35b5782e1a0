import keras
import numpy as np
import pytest
import tensorflow as tf
import tensorflow_probability as tfp
from helpers import EXHAUSTIVE
from scipy import special, stats

from objectwise import metrics, models
from objectwise.apps import rc, slot_attention
from objectwise.exported.snapshot import named_weights
from objectwise.models.core.noise import draw_noise, fixed_noise
from objectwise.models.segmentation.shared import background, pixels
from objectwise.runner.training.cluster import Cluster

tfd = tfp.distributions
SMALL = {
    "ReconstructionClustering": {"hidden_size": 8},
    "SlotAutoencoder": {"slot_size": 8, "filters": 4, "decoder_convolutions": 1},
    "AnchoredSlotAutoencoder": {"slot_size": 8, "filters": 4, "hidden_size": 8, "scored_pixels": 20},
    "Iodine": {"latent_size": 4, "decoder_filters": 4, "decoder_convolutions": 1, "refiner_filters": 4, "lstm_size": 4}
    | {"refiner_convolutions": 1, "hidden_size": 8, "pixel_scale": 0.2},
    "AnchoredIodine": {"latent_size": 4, "hidden_size": 8, "scored_pixels": 20, "refined_pixels": 30},
    "Monet": {"filters": 2, "blocks": 2, "latent_size": 4},
    "AnchoredMonet": {"latent_size": 4, "hidden_size": 8, "scored_pixels": 20},
    "Tagger": {"widths": "8,4"},
    "NeuralEm": {"network": "windowed", "window": 4, "state_size": 4, "hidden_size": 8},
}
MARKS = {"ReconstructionClustering": [], "SlotAutoencoder": [], "AnchoredSlotAutoencoder": [pytest.mark.slow]}
IMAGES = np.random.default_rng(0).integers(256, size=(5, 6, 9, 3), dtype=np.uint8)


def make(name, **more):
    keras.utils.set_random_seed(0)
    iterations = {} if "Monet" in name else {"iterations": 2}
    return getattr(models, name)(**{"num_slots": 3} | iterations | SMALL[name] | more)


def like(model, **changes):
    other = type(model).from_config({key: changes.get(key, x) for key, x in model.get_config().items()})
    other.build((None, *model.image_shape))
    other.set_weights(model.get_weights())
    return other


@pytest.mark.parametrize("name", [pytest.param(x, marks=MARKS.get(x, EXHAUSTIVE)) for x in SMALL])
class TestEverySegmentationModel:
    def test_fit_lowers_the_loss_and_a_keras_file_keeps_the_model(self, name, tmp_path):
        model = make(name)
        model.compile(keras.optimizers.Adam(1e-2), metrics=[metrics.ARI()])
        labels = IMAGES[..., 0] // 128
        history = model.fit(IMAGES, epochs=12, validation_data=(IMAGES, labels), validation_freq=6, verbose=0).history
        assert history["val_loss"][-1] < history["val_loss"][0]
        outputs = model.predict(IMAGES, verbose=0)
        assert history["val_ari"][-1] == pytest.approx(float(metrics.ARI()(labels, outputs)), abs=1e-5)
        model.save(tmp_path / "model.keras")
        loaded = keras.saving.load_model(tmp_path / "model.keras")
        np.testing.assert_allclose(loaded(IMAGES)["masks"], outputs["masks"], atol=1e-4)
        assert named_weights(loaded).keys() == named_weights(model).keys()

    def test_slots_and_iterations_are_free_and_a_batch_does_not_matter(self, name):
        model = make(name)
        model(IMAGES)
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
        runs = [model.infer(image, tf.constant([start] * 5), active)["log_likelihood"] for start in starts]
        np.testing.assert_allclose(found, np.max(runs, axis=0), atol=0.03)

    def test_it_is_a_layer_in_a_functional_model(self, name):
        image = keras.Input(IMAGES.shape[1:], dtype="uint8")
        model = keras.Model(image, keras.layers.Dense(2)(make(name)(image)["slots"]))
        assert model(IMAGES).shape == (5, 3, 2)

    def test_likelihoods_stay_float32_in_mixed_precision(self, name):
        model = make(name, dtype="mixed_bfloat16")
        assert {x.dtype.name for x in model(IMAGES).values()} == {"float32", "int32"}
        noise = draw_noise(model.noise_spec({"image": IMAGES.shape[1:]}), 5, tf.constant([0, 0]))
        assert model.objective({"image": tf.constant(IMAGES)}, noise, 0)["loss"].dtype == tf.float32

    def test_another_image_shape_is_refused(self, name):
        model = make(name)
        model(IMAGES)
        with pytest.raises(ValueError, match=r"\(6, 9, 3\)"):
            model(IMAGES.transpose(0, 2, 1, 3))


def test_the_spatial_mixture_equals_scipy():
    rng = np.random.default_rng(0)
    logits, means, seen = rng.normal(size=(2, 3, 4)), rng.normal(size=(2, 3, 4, 2)), rng.normal(size=(2, 4, 2))
    mixture = models.SpatialMixture(logits, tfd.Normal(means, 0.5))
    masks = special.softmax(logits, axis=1)
    joint = masks * stats.norm.pdf(seen[:, None], means, 0.5).prod(-1)
    np.testing.assert_allclose(mixture.log_prob(seen), np.log(joint.sum(1)).sum(-1))
    np.testing.assert_allclose(np.exp(mixture.log_posterior(seen)), joint / joint.sum(1, keepdims=True))
    np.testing.assert_allclose(mixture.mean(), (masks[..., None] * means).sum(1))
    samples = mixture.sample(4000, seed=(1, 2)).numpy()
    assert (abs(samples.mean(0) - mixture.mean()) < 4 * samples.std(0) / np.sqrt(4000)).numpy().all()


@pytest.mark.parametrize("assignment", ["soft", "hard"])
def test_rc_equals_its_equations(assignment):
    model, lit = make("ReconstructionClustering", num_slots=4, assignment=assignment), IMAGES[..., :1] > 127
    found = model(lit.astype("float32"))
    encoder, encoder_bias, decoder, decoder_bias = model.autoencoder.get_weights()
    x, shares = lit.reshape(5, 1, -1), abs(fixed_noise(model.start_noise(), 1))
    shares = shares / shares.sum(1, keepdims=True)
    for _ in range(2):
        means = special.expit(np.tanh((shares * x) @ encoder + encoder_bias) @ decoder + decoder_bias)
        likelihood = np.where(x, means, 1 - means)
        posterior = likelihood / likelihood.sum(1, keepdims=True)
        shares = posterior if assignment == "soft" else posterior == posterior.max(1, keepdims=True)
    np.testing.assert_allclose(found["masks"][:, 1:].numpy().reshape(5, 3, -1), shares * x, atol=1e-5)
    np.testing.assert_allclose(found["log_likelihood"], (posterior * np.log(likelihood)).sum((1, 2)), rtol=1e-5)


def test_scoring_a_sample_of_pixels_is_unbiased():
    model, image = make("AnchoredSlotAutoencoder"), tf.constant(IMAGES[:1].repeat(400, 0))
    exact = -model(image[:1])["log_likelihood"][0] / (6 * 9)
    noise = draw_noise(model.noise_spec({}), 400, tf.constant([0, 0]))
    noise["start"] = tf.repeat(fixed_noise(model.start_noise(), 1), 400, axis=0)
    losses = model.objective({"image": image}, noise, 0)["negative_log_likelihood"].numpy()
    assert losses.mean() == pytest.approx(float(exact), abs=4 * float(losses.std()) / 20)


def test_a_background_plane_is_found_beneath_objects():
    points, plane = pixels.grid_points((20, 30), 10), np.array([[[0.5, 0.4, 0.6], [0.1, 0, -0.2], [0, 0.2, 0.1]]])
    values = background.draw_plane(plane.astype("float32"), points).numpy()
    values[:, 100:220] = (1, 0, 0)
    np.testing.assert_allclose(background.fit_plane(pixels.Pixels(values, points)), plane, atol=0.005)


def test_fit_gives_mirrored_replicas_their_own_noise():
    class Spy(models.ReconstructionClustering):
        def objective(self, batch, noise, step):
            return {"loss": 0 * super().objective(batch, noise, step)["loss"] + noise["corruption"][:, 0]}

    with Cluster("mirrored").strategy.scope():
        model = Spy(hidden_size=4)
        model.compile("sgd")
    model.fit(IMAGES[:2], batch_size=2, verbose=0)
    first, second = (float(total) for total in model.loss_mean.total.value.values)
    assert first != second


@pytest.mark.parametrize(
    ("preset", "kernels", "slots"),
    [
        ("tetrominoes_paper", [(5, 5, 64, 32), (5, 5, 32, 32), (5, 5, 32, 32), (3, 3, 32, 4)], 4),
        ("multi_dsprites_paper", [(5, 5, 64, 32), (5, 5, 32, 32), (5, 5, 32, 32), (3, 3, 32, 4)], 6),
        ("clevr6_paper", [(5, 5, 64, 64)] * 5 + [(3, 3, 64, 4)], 7),
    ],
)
def test_slot_attention_paper_presets_have_the_published_sizes(preset, kernels, slots):
    config = slot_attention.PRESETS[preset]
    model, width = config.make_model(), kernels[-1][2]
    model.build((None, config.image_height, config.image_width, 3))
    assert [w.shape for w in model.decoder.weights if w.ndim == 4] == kernels
    assert [conv.kernel.shape for conv in model.encoder[:4]] == [(5, 5, 3, width)] + [(5, 5, width, width)] * 3
    assert (model.num_slots, model.iterations, model.attention.update.mlp.stack[0].kernel.shape) == (
        slots,
        3,
        (64, 128),
    )
    assert model.decoder.grid_size == ((8, 8) if preset == "clevr6_paper" else (config.image_height,) * 2)


def test_rc_paper_presets_start_from_the_published_weights():
    model = rc.PRESETS["mnist_shape_paper"].make_model()
    model.build((None, 28, 28, 1))
    encoder, _, decoder, _ = model.autoencoder.get_weights()
    assert encoder.shape == (784, 250)
    np.testing.assert_allclose(
        [encoder.max(), decoder.max()], np.array([4 * 6**0.5, 1]) / (784 + 250) ** 0.5, rtol=0.01
    )
