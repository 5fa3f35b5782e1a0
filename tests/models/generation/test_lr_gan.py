"""How LR-GAN composes its layers, its losses, its judge, and its command."""

import itertools

import numpy as np
import pytest
import tensorflow as tf
from helpers import run
from PIL import Image
from scipy import special
from small_models import IMAGES, batch_and_noise, make

from objectwise.apps import all_apps
from objectwise.data import catalog, resizing
from objectwise.runner.tasks.generation._digit_judge import NONE, TWO, DigitJudge, _scribble


def test_each_object_is_pasted_over_those_before_and_is_no_larger_than_allowed():
    scenes = {key: x.numpy() for key, x in make("LayeredGan", num_objects=3).sample(tf.range(20)).items()}
    image = scenes["background"]
    for mask, appearance in zip(scenes["masks"].swapaxes(0, 1), scenes["appearances"].swapaxes(0, 1), strict=True):
        image = mask[..., None] * appearance + (1 - mask[..., None]) * image
    np.testing.assert_allclose(scenes["image"], image, atol=1e-6)
    assert np.diagonal(scenes["poses"], axis1=2, axis2=3).max() <= 0.5
    assert 0 < np.mean(scenes["masks"] > 0) < 0.5


def test_the_losses_are_a_gans():
    model = make("LayeredGan")
    batch, noise = batch_and_noise(model, IMAGES)
    real, made = (model._judged(x)["realism"] for x in (batch["image"], model.generate(noise["layers"])["image"]))
    losses = model.objective(batch, noise, tf.constant(0, tf.int64))
    np.testing.assert_allclose(losses["loss"], -special.log_expit(real) - special.log_expit(-made), rtol=1e-5)
    np.testing.assert_allclose(losses["generator_loss"], -special.log_expit(made), rtol=1e-5)


def test_neither_a_sample_nor_a_verdict_depends_on_its_batch():
    model = make("LayeredGan")
    np.testing.assert_allclose(model.sample([7])["image"][0], model.sample(tf.range(90))["image"][7], atol=1e-5)
    np.testing.assert_allclose(model(IMAGES[:1])["realism"][0], model(IMAGES)["realism"][0], atol=1e-5)


@pytest.mark.slow
def test_the_judge_knows_digits_from_none_and_from_two(real_data):
    scenes = list(itertools.islice(catalog.SETS["mnist_two"].examples("validation", 0, real_data / "mnist"), 1200))
    judge, others = DigitJudge(scenes[:1000], (32, 32, 1)), scenes[1000:]
    inks = np.array([[resizing.fit(x[..., None], (32, 32, 1))[..., 0] / 255 for x in s["layers"]] for s in others])
    assert np.mean(judge(inks[:, 0]) == [scene["digits"][0] for scene in others]) > 0.8
    assert np.mean(judge(inks.max(axis=1)) == TWO) > 0.95
    assert np.mean(judge([_scribble(x) for x in inks[:, 0]]) == NONE) > 0.8
    assert judge(0 * inks[0]).tolist() == [NONE, NONE]


@pytest.mark.slow
def test_samples_are_a_labelled_folder(tmp_path):
    flags = ("--model=lr_gan_mnist_two_paper_small", f"--output={tmp_path}", "--samples=5")
    assert run(all_apps()["lr_gan"], "sample", *flags).code == 0
    images, masks = (
        np.stack([Image.open(x) for x in sorted((tmp_path / name).iterdir())]) for name in ("images", "masks")
    )
    assert masks.shape == images.shape == (5, 32, 32)
    assert set(np.unique(masks)) == {0, 1, 2}
    assert images[masks > 0].mean() > images[masks == 0].mean() + 20
