"""SCAN's divergence, its stages and lessons, and its command."""

import numpy as np
import pytest
import tensorflow as tf
from helpers import assert_refused, run
from PIL import Image
from small_models import NAMED, batch_and_noise, make, normal
from tensorflow_probability import distributions as tfd

from objectwise.apps import all_apps
from objectwise.data import catalog
from objectwise.data.generators import named_sprites
from objectwise.models.generation import scan
from objectwise.runner.tasks.generation import _lessons


def test_the_divergence_is_the_forward_one():
    first, second = ((normal(3, 4, seed=seed), np.exp(normal(3, 4, seed=seed + 2))) for seed in (0, 1))
    expected = tfd.Normal(*first).kl_divergence(tfd.Normal(*second)).numpy().sum(axis=-1)
    np.testing.assert_allclose(scan.divergence(first, second), expected, rtol=1e-4)


@pytest.mark.parametrize("stage", range(4))
def test_each_stage_trains_one_part(stage):
    model = make("Scan", stage_ends="1,2,3")
    with tf.GradientTape(persistent=True) as tape:
        losses = model.objective(*batch_and_noise(model, NAMED), tf.constant(stage, tf.int64))
    norms = [tf.linalg.global_norm(tape.gradient(losses[name], own)) for name, own in model.variable_groups().items()]
    assert [norm > 0 for norm in norms] == [index == stage for index in range(4)]


def test_every_lesson_shows_a_picture_of_its_concept():
    symbols = np.random.default_rng(0).random((20, 5)) < 0.4
    lessons = list(_lessons.lessons(list(symbols), symbols))  # Each picture stands for its names.
    assert {int(x["operator"]) for x in lessons} == {0, 1, 2}
    for lesson in lessons:
        first, second = lesson["operands"] > 0
        outcome = (first | second, first & second, first & ~second)[lesson["operator"]]
        for picture, concept in ((lesson["named"], lesson["symbol"] > 0), (lesson["outcome"], outcome)):
            assert concept.any()
            assert picture[concept].all()


def test_training_names_no_withheld_pair():
    drawn = zip(catalog.SETS["named_sprites"].examples("train", 0, None), range(1500), strict=False)
    labels = [set(str(x["folder"]).split("+")) for x, _ in drawn if str(x["folder"])]
    assert len(labels) == 600
    assert not any(label.issuperset(pair) for label in labels for pair in named_sprites.WITHHELD)


@pytest.mark.slow
def test_the_shipped_model_draws_a_pair_that_it_never_saw(tmp_path):
    flags = ("imagine", "--model=scan_sprites_paper_small", f"--output={tmp_path}", "--samples=20")
    assert run(all_apps()["scan"], *flags, "--concept=green+left", "--concept=red+right IGNORE red").code == 0
    green, right = (np.stack([Image.open(x) for x in (tmp_path / "samples" / name).iterdir()]) for name in "12")
    assert np.mean(green.sum(axis=(1, 2)).argmax(axis=1) == 1) > 0.7
    assert np.mean(green[:, :, :16].sum(axis=(1, 2, 3)) > green[:, :, 16:].sum(axis=(1, 2, 3))) > 0.7
    assert right[:, :, 16:].sum() > right[:, :, :16].sum()
    assert len(set(right.sum(axis=(1, 2)).argmax(axis=1))) > 1
    assert_refused(run(all_apps()["scan"], *flags, "--concept=red AND circle"), "circle", "large")
