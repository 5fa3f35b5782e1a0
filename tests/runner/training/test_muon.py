"""The `muon` optimizer, against NumPy's SVD and Keras's own optimizers."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from helpers import assert_same_weights, train

from objectwise.apps import rc
from objectwise.data.errors import UserError
from objectwise.runner import Config
from objectwise.runner.training._muon import orthogonalised
from objectwise.runner.training.optimizers import Schedule, build_optimizer

RATE = 0.01


def drawn(*shape):
    return np.random.default_rng(0).normal(size=shape).astype("float32")


def moved(optimizer, name, gradients):
    variable = keras.Variable(np.zeros_like(gradients[0]), name=name)
    for gradient in gradients:
        optimizer.apply([tf.constant(gradient)], [variable])
    return variable.numpy()


def muon(dtype="float32"):
    return build_optimizer(Config(optimizer="muon", learning_rate=RATE, decay="none"), dtype)


@pytest.mark.parametrize("shape", [(5, 12), (12, 5), (3, 5, 12)])
def test_the_singular_vectors_stay_and_the_values_come_near_one(shape):
    left, _, right = np.linalg.svd(drawn(*shape), full_matrices=False)
    found = orthogonalised(tf.constant(left * np.float32([30, 10, 3, 1, 0.3]) @ right)).numpy()
    values = left.swapaxes(-1, -2) @ found @ right.swapaxes(-1, -2)
    np.testing.assert_allclose(values * (1 - np.eye(5)), 0, atol=1e-3)
    np.testing.assert_allclose(np.diagonal(values, axis1=-2, axis2=-1), 1, atol=0.35)


@pytest.mark.parametrize("rank", [1, 8, 64])
def test_a_long_matrix_of_any_rank_gets_the_result_of_the_plain_rounds(rank):
    matrix = drawn(64, rank) * np.geomspace(1, 1e-4, rank) @ drawn(rank, 600)
    plain, short = (orthogonalised(tf.constant(matrix), dtype).numpy() for dtype in ("float64", "float32"))
    assert 0 < np.linalg.norm(short - plain) < 0.01 * np.linalg.norm(plain)


@pytest.mark.parametrize("shape", [(18, 6), (3, 3, 2, 6)])
def test_a_kernel_moves_as_keras_moves_its_matrix(shape):
    gradients = drawn(3, *shape)
    theirs = moved(keras.optimizers.Muon(RATE, weight_decay=None), "kernel", gradients.reshape(3, 18, 6))
    np.testing.assert_allclose(moved(muon(), "kernel", gradients).reshape(18, 6), theirs, atol=1e-5)


@pytest.mark.parametrize("dtype", ["bfloat16", "float16"])
def test_half_precision_takes_nearly_the_same_step_from_a_tiny_gradient(dtype):
    gradients = 1e-9 * drawn(3, 18, 6)
    full, half = (moved(muon(x), "kernel", gradients) for x in ("float32", dtype))
    assert 0 < np.linalg.norm(half - full) < 0.1 * np.linalg.norm(full)


@pytest.mark.parametrize(("name", "shape"), [("bias", (6,)), ("queries", (6, 8)), ("kernel", (8, 1))])
def test_other_weights_move_as_with_adam(name, shape):
    gradients = drawn(3, *shape)
    np.testing.assert_allclose(moved(muon(), name, gradients), moved(keras.optimizers.Adam(RATE), name, gradients))


def test_the_first_steps_may_be_adams_and_the_schedule_then_starts_again():
    config, gradients = Config(optimizer="muon", learning_rate=RATE, steps=6, adam_steps=2), drawn(3, 18, 6)
    assert [float(Schedule(config)(step)) / RATE for step in (0, 1, 2, 4)] == pytest.approx([1, 0.5, 1, 0.5])
    adam = build_optimizer(Config(learning_rate=RATE, steps=2))
    two, three = (moved(build_optimizer(config), "kernel", gradients[:count]) for count in (2, 3))
    np.testing.assert_allclose(two, moved(adam, "kernel", gradients[:2]), atol=1e-7)
    np.testing.assert_allclose(np.linalg.svd(three - two)[1] / (RATE * 0.2 * 18**0.5), 1, atol=0.35)
    with pytest.raises(UserError, match="adam_steps"):
        config.replaced(optimizer="adam")


@pytest.mark.parametrize("adam_steps", [0, 2])
def test_two_devices_give_the_weights_of_one(tmp_path, adam_steps):
    for strategy in ("single", "mirrored"):
        settings = {"preset": "superposition", "optimizer": "muon", "adam_steps": adam_steps}
        run = train(rc.APP, tmp_path / strategy, f"--strategy={strategy}", **settings)
        assert run.code == 0, run.stderr
    assert_same_weights(tmp_path / "single", tmp_path / "mirrored", 1e-4)
