import json

import keras
import numpy as np
import pytest
import tensorflow as tf
from helpers import assert_refused, run, save_image, scenes, train, write_classes
from PIL import Image
from scipy import special, stats

from objectwise import models
from objectwise.apps import tagger
from objectwise.data.errors import UserError
from objectwise.data.readers import classes, sources
from objectwise.models.core.noise import draw_noise
from objectwise.models.segmentation.tagger.model import Groups

RNG = np.random.default_rng(0)
IMAGES = (RNG.random((4, 5, 6, 1)) < 0.4).astype("float32")
CLASSES = np.array([[1, 0, 0], [0, 0.5, 0.5], [0, 0, 0], [0, 0, 1]], "float32")


def built(**settings):
    keras.utils.set_random_seed(0)
    model = models.Tagger(**{"num_slots": 3, "iterations": 2, "widths": "8,4", "head_widths": "4"} | settings)
    model.build((None, *IMAGES.shape[1:]))
    return model


def noise_for(model):
    return draw_noise(model.noise_spec({}), len(IMAGES), tf.constant([0, 0]))


@pytest.mark.parametrize("distribution", ["bernoulli", "gaussian"])
def test_the_hints_and_the_cost_equal_their_equations(distribution):
    model, x = built(pixel_distribution=distribution, pixel_scale=0.5), IMAGES.reshape(4, 1, -1)
    drawn, logits = np.random.default_rng(1).normal(size=(2, 4, model.num_groups, 30)).astype("float32")
    masks = special.softmax(logits, axis=1)
    errors, ratios = model.hints(Groups(tf.constant(drawn[..., None]), np.log(masks), None), x[:, 0, :, None], 1)
    if model.binary:
        likelihoods = stats.bernoulli.pmf(x, 0.6 * special.expit(drawn) + 0.2)
        with tf.GradientTape() as tape:
            tape.watch(means := tf.sigmoid(drawn))
            lit = tf.reduce_sum(masks * (0.6 * means + 0.2), axis=1, keepdims=True)
            total = tf.math.log(x * lit + (1 - x) * (1 - lit))
        np.testing.assert_allclose(errors[..., 0], tape.gradient(total, means), atol=1e-4)
    else:
        likelihoods = stats.norm.pdf(x, drawn, np.hypot(0.2, 0.5))
        np.testing.assert_allclose(errors[..., 0], masks * (x - drawn), atol=1e-5)
    np.testing.assert_allclose(ratios, likelihoods / likelihoods.sum(1, keepdims=True), atol=1e-5)

    noise, cost = noise_for(model), 0
    for groups in model.iterate(model.corrupt(x[:, 0, :, None], noise["corruption"]), noise["start"], 2, None):
        own = groups.drawn[..., 0].numpy()
        each = stats.bernoulli.pmf(x, special.expit(own)) if model.binary else stats.norm.pdf(x, own, 0.5)
        cost -= np.log((np.exp(groups.log_masks) * each).sum(1)).mean(1) / 2
    np.testing.assert_allclose(model.objective({"image": tf.constant(IMAGES)}, noise, 0)["loss"], cost, rtol=1e-3)


def test_classes_pool_the_groups_without_no_class_and_unlabelled_images_cost_nothing():
    model = built(num_classes=3)
    outputs = model(IMAGES)
    totals = outputs["slot_classes"].numpy()[..., :3].sum(1)
    np.testing.assert_allclose(outputs["classes"], totals / totals.sum(1, keepdims=True), atol=1e-5)
    terms = model.objective({"image": tf.constant(IMAGES), "classes": CLASSES}, noise_for(model), 0)
    assert (terms["class_cost"].numpy() > 0).tolist() == [True, True, False, True]


def test_removing_a_group_leaves_the_other():
    model = built(num_slots=2)
    outputs = model(IMAGES)
    kept = np.clip(outputs["group_pixels"].numpy()[range(4), [1, 0, 1, 1]], 0, 1)
    np.testing.assert_allclose(model.without(outputs, tf.constant([0, 1, 0, 0])), kept, atol=1e-6)
    np.testing.assert_allclose(model.without(outputs, tf.constant([-1] * 4)), outputs["reconstruction"], atol=1e-5)


def test_batch_norm_moves_its_averages_only_in_training_and_serves_with_them():
    model = built(normalization="batch")
    inputs, before = ({"image": tf.constant(IMAGES)}, noise_for(model), 0), model.get_weights()
    model.held_out_objective(*inputs)
    assert all((old == new).all() for old, new in zip(before, model.get_weights(), strict=True))
    model.objective(*inputs)
    assert any((old != new).any() for old, new in zip(before, model.get_weights(), strict=True))
    np.testing.assert_allclose(model(IMAGES[:1])["masks"], model(IMAGES)["masks"][:1], atol=1e-5)


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["own mapping", "ladder"])
def test_it_fits_with_labels_and_survives_a_keras_file(kind, tmp_path):
    mapping = keras.Sequential([keras.layers.Conv2D(4, 3, 1, "same", activation="relu"), keras.layers.Dense(2)])
    model = models.Classifier(3, "ladder", "8") if kind == "ladder" else built(mapping=mapping, num_classes=3)
    model.compile(keras.optimizers.Adam(0.02))
    losses = model.fit({"image": IMAGES, "classes": CLASSES}, epochs=10, verbose=0).history["loss"]
    assert losses[-1] < losses[0]
    model.save(tmp_path / "model.keras")
    loaded = keras.saving.load_model(tmp_path / "model.keras")
    np.testing.assert_allclose(loaded(IMAGES)["classes"], model(IMAGES)["classes"], atol=1e-5)


def test_only_so_many_labels_reach_training():
    examples = [{"image": np.array(index), "classes": np.eye(3)[index % 3] * (index > 0)} for index in range(10)]
    mixed = list(classes.few_labels(iter(examples), 2, with_others=True))
    assert sorted(int(x["image"]) for x in mixed if x["classes"].any()) == [1] * 4 + [2] * 4
    assert sorted(int(x["image"]) for x in mixed if not x["classes"].any()) == [0, *range(3, 10)]
    assert len(list(classes.few_labels(iter(examples), 0, with_others=False))) == 9
    assert tagger.PRESETS["textured_mnist"].stages()[0].transform(examples[1]).keys() == {"image"}


def test_folders_name_the_classes(tmp_path):
    save_image(write_classes(tmp_path) / "unlabelled/a.png", np.zeros((4, 4), np.uint8))
    source = classes.with_folders(sources.open_source(tmp_path))
    assert classes.names_in(source) == ["cat", "dog"]
    found = {item.name: classes.shares(item.load(), ["cat", "dog"]).tolist() for item in source()}
    assert [found[name] for name in ("dog/1.png", "cat+dog/2.png", "unlabelled/a.png")] == [[0, 1], [0.5, 0.5], [0, 0]]
    with pytest.raises(UserError, match="'cat'"):
        classes.shares(next(source()).load(), ["bird", "dog"])
    refused = train(tagger.APP, tmp_path / "run", f"--data={tmp_path / 'cat'}", preset="mlp")
    assert_refused(refused, "fewer than two classes")


@pytest.mark.parametrize(
    ("preset", "side", "widths"),
    [("shapes_paper", 20, (2000, 1000, 500)), ("textured_mnist_paper", 28, (3000, 2000, 1000))],
)
def test_paper_presets_have_the_published_sizes(preset, side, widths):
    model = tagger.PRESETS[preset].make_model()
    model.build((None, side, side, 1))
    head = {(1000, 500), (500, 250), (250, 11)} if model.num_classes else set()
    assert {(4 * side**2, widths[0]), widths[:2], widths[1:], (widths[0], side**2)} | head <= {
        w.shape for w in model.weights
    }
    assert (model.num_groups, model.rounds) == (4, 3)


@pytest.mark.slow
def test_denoise_cleans_an_image_and_removes_a_group(tmp_path):
    clean = scenes("small_shapes", 1)[0]["image"][..., 0]
    noisy = np.where(np.random.default_rng(0).random(clean.shape) < 0.1, 255 - clean, clean)
    flags = ("--model=tagger_shapes", f"--input={save_image(tmp_path / 'a.png', noisy)}", f"--output={tmp_path}")
    found = []
    for more in ([], ["--remove=1"]):
        assert run(tagger.APP, "denoise", *flags, "--config.restarts=1", *more).code == 0
        found.append(np.asarray(Image.open(tmp_path / "denoised/a.png")) > 127)
    assert np.mean(found[0] != (clean > 0)) < np.mean(noisy != clean) / 2
    assert found[1].sum() < 0.9 * found[0].sum()
    assert_refused(run(tagger.APP, "denoise", *flags, "--remove=0"), "slots 1 to 3")


@pytest.mark.slow
def test_predict_names_the_image_and_its_slots(tmp_path):
    image = save_image(tmp_path / "a.png", np.random.default_rng(0).integers(256, size=(30, 40), dtype=np.uint8))
    assert (
        run(tagger.APP, "predict", "--model=tagger_textured_mnist", f"--input={image}", f"--output={tmp_path}").code
        == 0
    )
    line = json.loads((tmp_path / "objects.jsonl").read_text())
    assert list(line["classes"]) == list("0123456789")
    assert {entry["class"] for entry in line["objects"]} <= {*line["classes"], None}
